"""In the driver: keeps plug-ins from its output, its keyboard and its exit status."""

import atexit
import errno
import io
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from typing import NoReturn

from ray_imitation.display import silence
from ray_imitation.errors import InputError


@contextmanager
def output_on_stderr() -> Iterator[None]:
    """Standard output is for the command's result. This diverts C code and subprocesses too."""
    original = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        with suppress(OSError):
            sys.stdout.flush()
        os.dup2(original, 1)
        os.close(original)
        atexit.register(os.dup2, 2, 1)  # C's own buffer is written only as the process ends


@contextmanager
def reader_may_leave(descriptor: int) -> Iterator[None]:
    """Output that nobody reads any more, as after `| head`, is no failure of the sweep."""
    try:
        yield
    except (BrokenPipeError, SystemExit):  # rich exits on a broken pipe
        silence(descriptor)
    except OSError as error:
        if error.errno != errno.EIO:  # a closed terminal
            raise
        silence(descriptor)


@contextmanager
def hosting_plug_ins(debugging: bool, warn: Callable[[str], None]) -> Iterator[None]:
    """A plug-in cannot end the sweep as a success or, unless `debugging`, wait for the keyboard."""
    hook, keyboard, real_exit = sys.breakpointhook, sys.stdin, os._exit
    host = (os.getpid(), threading.get_ident())

    def exit_by_raising(status: int) -> NoReturn:
        if (os.getpid(), threading.get_ident()) == host:
            raise SystemExit(status)
        real_exit(status)

    os._exit = exit_by_raising
    if not debugging:
        sys.breakpointhook = lambda *_, **__: warn("breakpoint() is skipped without --in-process.")
        sys.stdin = io.StringIO()
    try:
        yield
    except SystemExit as error:
        raise InputError(f"a plug-in tried to end the process, with status {error}") from error
    finally:
        sys.breakpointhook, sys.stdin, os._exit = hook, keyboard, real_exit


def open_closed_streams() -> None:
    """Else the next file to be opened would take a stream's number, and its output."""
    for descriptor, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:
            silence(descriptor)
            setattr(sys, name, os.fdopen(descriptor, "w" if descriptor else "r", closefd=False))
