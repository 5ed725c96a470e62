"""Spotting what is not an ordinary symbol: an unnamed end or padding mark, or a one-hot's bits."""

from collections.abc import Hashable, Iterable, Sequence
from itertools import pairwise

_MESSAGES_TO_SUSPECT = 20


def are_one_hots(messages: Iterable[Sequence[Hashable]]) -> bool:
    """Whether all are equally long, and differ only in where their one 1 stands among 0s."""
    seen = set()
    for message in messages:
        bits = tuple({"True": "1", "False": "0"}.get(text, text) for text in map(str, message))
        if len(bits) < 3 or bits.count("1") != 1 or bits.count("0") != len(bits) - 1:
            return False
        seen.add(bits)
    return len(seen) > 1 and len(set(map(len, seen))) == 1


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
