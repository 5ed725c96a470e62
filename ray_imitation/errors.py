"""Errors whose message is all that a user needs; the command line prints them bare."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A file, setting or argument is wrong. Exit status 2."""


class SweepError(RuntimeError):
    """The sweep cannot go on, through no fault of its input. Exit status 1."""


def suggestion(word: object, known: Iterable[str]) -> str:
    """The end of a message about an unknown word: the nearest known one, then all of them."""
    choices = list(known)
    nearest = get_close_matches(str(word), choices, n=1)
    guess = f"Did you mean '{nearest[0]}'? " if nearest else ""
    listed = ", ".join(choices[:30]) + (", ..." if len(choices) > 30 else "")
    return f"{guess}Allowed: {listed or 'none'}."
