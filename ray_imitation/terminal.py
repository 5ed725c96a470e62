"""In the driver: keeps plug-ins from its standard output and input."""

import atexit
import io
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout


@contextmanager
def output_on_stderr() -> Iterator[None]:
    """Standard output is for the command's result. This diverts C code and subprocesses too."""
    original = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(original, 1)
        os.close(original)
        atexit.register(os.dup2, 2, 1)  # C's own buffer is written only as the process ends


@contextmanager
def debugging(allowed: bool, warn: Callable[[str], None]) -> Iterator[None]:
    """Unless allowed, nothing can wait for the keyboard behind the progress display."""
    hook, keyboard = sys.breakpointhook, sys.stdin
    if not allowed:
        sys.breakpointhook = lambda *_, **__: warn("breakpoint() is skipped without --in-process.")
        sys.stdin = io.StringIO()
    try:
        yield
    finally:
        sys.breakpointhook, sys.stdin = hook, keyboard
