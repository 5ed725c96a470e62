"""Training needs POSIX: its signals, process groups and synced folders."""

import sys

from ray_imitation.errors import InputError


def refuse_windows() -> None:
    if sys.platform == "win32":
        raise InputError("this does not run on native Windows; install ray-imitation in WSL.")
