"""Messages as the user wrote them, turned into symbols and then into codes."""

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from itertools import chain, pairwise
from typing import TypeVar

import numpy as np
import regex

from ray_imitation.errors import InputError
from ray_imitation.metrics.codes import ABSENT, Codes
from ray_imitation.metrics.reading import (
    MISSING,
    Options,
    Reading,
    ReadingError,
    listed,
    printed_list,
)

MAX_LENGTH = 1_000
MAX_CELLS = 50_000_000
MAX_SYMBOLS = 1_000_000

Message = tuple[Hashable, ...]
Symbol = TypeVar("Symbol")

_SPREADSHEET_NUMBER = re.compile(r"\d(?:[.,]\d+)?[eE]\+\d+")
_JOINED = re.compile(r"[^\W_]+([-,;._/|+:])[^\W_]+(?:\1[^\W_]+)*")
_BY_CHARACTER: dict[str, Options] = {"each character is a symbol": {"symbols": "characters"}}
_BY_WORD: dict[str, Options] = {"each word or number is a symbol": {"symbols": "spaces"}}


def missing_answers(texts: Sequence[str], reading: Reading) -> set[str]:
    """The texts that stand for no answer. Among messages such as KA, NA may be a message too."""
    found = (MISSING | {"None", "-", "?"}).intersection(texts)
    others = set(texts) - found
    doubtful = {word for word in found if any(_resembles(word, other) for other in others)}
    if doubtful and reading.missing is None:
        raise ReadingError(
            f"{listed(sorted(doubtful))} may be a message or a missing answer.",
            {"it is a missing answer": {"missing": sorted(doubtful)}, "not": {"missing": []}},
            row=min(map(texts.index, doubtful)),
        )
    return found - doubtful | set(reading.missing or ())


def _resembles(word: str, message: str) -> bool:
    if len(word) < 2:
        return word in message or len(message) == 1
    cases = (str.isupper, str.islower, str.istitle)
    return word.isalpha() and any(case(word) and case(message) for case in cases)


def split_messages(texts: Sequence[str], reading: Reading) -> list[tuple[str, ...]]:
    """All texts are split in the same way. A character keeps its accents."""
    symbols, separator = reading.symbols, reading.symbol_separator
    if symbols not in ("auto", "spaces", "characters") or (separator and symbols != "auto"):
        raise InputError("Give the symbols as spaces or characters, or else give a separator.")
    if symbols == "auto":
        lists = [each for each in map(printed_list, texts) if each is not None]
        if len(lists) == len(texts):
            return lists
        if separator:
            return _separated(texts, separator)
        if 2 * len(lists) > len(texts):
            row = list(map(printed_list, texts)).index(None)
            raise ReadingError(f"'{texts[row]}' is not a list, as most messages are.", row=row)
        symbols = "spaces" if _are_spaced(texts) else "characters"
        if symbols == "characters":
            _check_words(texts, reading)
    if symbols == "characters":
        return [tuple(regex.findall(r"\X", "".join(text.split()))) for text in texts]
    # "1, 2" would otherwise make "1," and "1" two symbols.
    commas = all(", " in text or len(text.split()) == 1 for text in texts)
    return [tuple((text.replace(", ", " ") if commas else text).split()) for text in texts]


def _separated(texts: Sequence[str], separator: str) -> list[tuple[str, ...]]:
    if not any(separator in text for text in texts):
        raise ReadingError(f"no message has the separator '{separator}'.", row=0)
    mark = separator.strip() or None
    messages = [tuple(map(str.strip, text.removesuffix(separator).split(mark))) for text in texts]
    for row, message in enumerate(messages):
        if "" in message:
            raise ReadingError(f"'{texts[row]}' lacks a symbol beside a '{separator}'.", row=row)
    return messages


def _are_spaced(texts: Sequence[str]) -> bool:
    spaced = [row for row, text in enumerate(texts) if len(text.split()) > 1]
    known = {symbol for row in spaced for symbol in texts[row].split()}
    words = [t for t in texts if len(t) > 1 and len(t.split()) == 1 and t not in known]
    letters_only = all(len(symbol) == 1 for symbol in known)
    run_together = [word for word in words if letters_only and set(word) <= known]
    if spaced and (len(words) > len(spaced) or run_together):
        cause = f"'{texts[spaced[0]]}' has spaces but '{(run_together or words)[0]}' has none"
        readings = _BY_WORD | _BY_CHARACTER
        raise ReadingError(f"{cause}, so it is unclear what a symbol is.", readings, spaced[0])
    return bool(spaced)


def _check_words(texts: Sequence[str], reading: Reading) -> None:
    joined = {row: match[1] for row, text in enumerate(texts) if (match := _JOINED.fullmatch(text))}
    for row, text in enumerate(texts):
        if _SPREADSHEET_NUMBER.fullmatch(text):
            cause = f"a spreadsheet turned the message into the number {text}."
            raise ReadingError(f"{cause} Import the column as text and save it again.", row=row)
    digits = all(text.isdecimal() or row in joined for row, text in enumerate(texts))
    for mark, count in Counter(joined.values()).most_common(1):
        if digits or 2 * count > len(texts):
            row = next(row for row in joined if joined[row] == mark)
            cause = f"the '{mark}' in '{texts[row]}' may be a symbol or a separator."
            separated: dict[str, Options] = {"it separates symbols": {"symbol_separator": mark}}
            raise ReadingError(cause, separated | _BY_CHARACTER, row)
    zeros = {text.find("0") for text in texts} - {-1}
    uneven = len(set(map(len, texts))) > 1 and reading.eos is reading.pad is None
    if digits and uneven and zeros and 0 not in zeros:
        cause = "the messages are numbers, and a spreadsheet may have dropped their leading zeros."
        raise ReadingError(cause, _BY_WORD | _BY_CHARACTER)


def check_unnamed_mark(messages: Sequence[tuple[str, ...]], reading: Reading) -> None:
    """Refuses messages that all end in one symbol, or that one symbol fills up to one length."""
    if reading.eos is not None or reading.pad is not None or len(set(messages)) < 2:
        return
    marks = {message[-1] for message in messages if message}
    if len(marks) > 1 or len(messages) < 20:
        steps = {step for message in messages for step in pairwise(message)}
        marks = {one for one, other in steps if one == other and len(set(map(len, messages))) == 1}
        marks -= {one for one, other in steps if one != other} | {m[0] for m in messages if m}
    if len(marks) == 1 and not (mark := marks.pop()).isalpha():
        cause = f"'{mark}' may be an ordinary symbol, or it may end or pad the messages."
        raise ReadingError(cause, {"it ends or pads them": {"eos": mark}, "not": {"eos": ""}})


def check_not_one_hots(messages: Sequence[Message]) -> None:
    """A row such as 0 1 0 0 is more likely one symbol of four than four binary symbols."""
    distinct = {tuple(sorted(map(str, message))) for message in messages}
    if len(distinct) == 1 < len(set(messages)) and re.fullmatch("00+1", "".join(distinct.pop())):
        raise ReadingError(
            "every message is one 1 among 0s. If each is the one-hot of a single symbol, give its "
            "index (messages.argmax(-1)). If each digit is a symbol, write them as 1 and 2."
        )


def without_marks(
    messages: Sequence[tuple[Symbol, ...]], reading: Reading
) -> list[tuple[Symbol, ...]]:
    """Each message cut before its first `eos` and stripped of `pad`. 0 and "0" are one symbol."""
    if reading.eos is None and reading.pad is None:
        return list(messages)
    eos, pad = (None if mark is None else str(mark) for mark in (reading.eos, reading.pad))
    trimmed = []
    for row, message in enumerate(messages):
        texts = list(map(str, message))
        end = texts.index(eos) if eos in texts else len(texts)
        kept = [at for at in range(end) if texts[at] != pad]
        if kept and kept[-1] - kept[0] + 1 != len(kept):
            cause = f"the padding symbol stands between other symbols in {' '.join(texts)}."
            raise ReadingError(f"{cause} If it ends the message, give it as eos.", row=row)
        trimmed.append(tuple(message[at] for at in kept))
    return trimmed


def encode_messages(messages: Sequence[Message]) -> Codes:
    """Objects × positions. Symbols are coded from 1, in order; ABSENT follows a message's end."""
    symbols = sorted(set(chain.from_iterable(messages)), key=natural_order)
    lengths = np.array([len(message) for message in messages], dtype=np.intp)
    longest = int(lengths.max(initial=0))
    if longest > MAX_LENGTH or len(messages) * longest > MAX_CELLS or len(symbols) > MAX_SYMBOLS:
        raise InputError(
            f"The language has {len(messages):,} messages of up to {longest:,} symbols, from a "
            f"vocabulary of {len(symbols):,}. The limits are {MAX_LENGTH:,} symbols a message, "
            f"{MAX_CELLS:,} in all and a vocabulary of {MAX_SYMBOLS:,}."
        )
    code_of = {symbol: code for code, symbol in enumerate(symbols, start=1)}
    table = np.full((len(messages), longest), ABSENT, dtype=np.int32)
    table[np.arange(longest) < lengths[:, None]] = [code_of[each] for each in chain(*messages)]
    return table


def natural_order(symbol: Hashable) -> tuple[int, int, str]:
    """2 sorts before 10, so that a file and an array break ties alike."""
    text = str(symbol)
    numeric = text.removeprefix("-").isdecimal() and len(text) < 20
    return (0, int(text), repr(symbol)) if numeric else (1, 0, text)
