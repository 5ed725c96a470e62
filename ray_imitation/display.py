"""One progress display on standard error: a bar on a terminal, plain lines elsewhere."""

import os
import time
from types import TracebackType
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn

LINE_SECONDS = 30
TERMINAL_LINE_SECONDS = 5


def silence(descriptor: int) -> None:
    os.dup2(nowhere := os.open(os.devnull, os.O_RDWR), descriptor)
    if nowhere != descriptor:
        os.close(nowhere)


class _Console(Console):
    """That nobody reads on, as after `| head` or a closed terminal, is no reason to stop."""

    def on_broken_pipe(self) -> None:
        self.quiet = True
        silence(self.file.fileno())

    def __exit__(self, *error: Any) -> None:  # which is where rich writes
        try:
            super().__exit__(*error)
        except OSError:
            self.on_broken_pipe()


class Display:
    def __init__(self, quiet: bool = False, plain: bool = False) -> None:
        """`plain` never draws the bar, which would overwrite a debugger's prompt."""
        self._quiet = quiet
        self._console = _Console(stderr=True, highlight=False, markup=False, emoji=False)
        is_terminal = self._console.file.isatty()
        self._live = not (quiet or plain) and (is_terminal or self._console.is_jupyter)
        self._bar = Progress(
            SpinnerColumn(),
            BarColumn(bar_width=20),
            TextColumn("{task.description}", markup=False),
            console=self._console,
            transient=True,
            disable=not self._live,
            refresh_per_second=4,
            redirect_stdout=False,
        )
        self._task = self._bar.add_task("", total=None)
        self._line_seconds = TERMINAL_LINE_SECONDS if is_terminal else LINE_SECONDS
        self._said: set[str] = set()
        self._line_at = time.monotonic()

    def __enter__(self) -> "Display":
        if self._live:
            self._bar.start()
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if self._live:
            self._bar.stop()

    def say(self, message: str) -> None:
        if not self._quiet:
            self._console.print(message, soft_wrap=True)

    def warn(self, message: str) -> None:
        """Shown once, and even when quiet."""
        if message not in self._said:
            self._said.add(message)
            self._console.print(message, soft_wrap=True)

    def show(self, text: str, share: float | None = None) -> None:
        self._bar.update(self._task, description=text, completed=share or 0, total=1)
        if not self._live and time.monotonic() - self._line_at >= self._line_seconds:
            self._line_at = time.monotonic()
            self.say(text)
