"""Spotting an end-of-message or padding symbol that the user has not named."""

from collections.abc import Sequence
from itertools import pairwise

_MESSAGES_TO_SUSPECT = 20


def likely_mark(messages: Sequence[Sequence[str]]) -> str | None:
    """The symbol that fills the ends of messages and occurs nowhere else, if there is one."""
    endings = {message[-1] for message in messages if message}
    if len(endings) == 1 and len(messages) >= _MESSAGES_TO_SUSPECT and len(set(messages)) > 1:
        return endings.pop()
    followed: set[str] = set()
    repeated: set[str] = set()
    for message in messages:
        for symbol, following in pairwise(message):
            (repeated if symbol == following else followed).add(symbol)
    fillers = repeated - followed - {message[0] for message in messages if message}
    return fillers.pop() if len(fillers) == 1 else None
