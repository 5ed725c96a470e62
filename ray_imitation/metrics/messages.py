"""Messages as a table of symbol codes."""

import warnings
from collections.abc import Hashable
from itertools import chain

import numpy as np

from ray_imitation.errors import InputError
from ray_imitation.metrics.marks import are_one_hots
from ray_imitation.metrics.rows import Codes, Rows, flat_rows, is_integer_table, labels_of
from ray_imitation.metrics.strings import (
    BadMessage,
    DoubtfulInputWarning,
    joined_symbols,
    printed_lists,
    split_messages,
)

ABSENT = 0
MAX_LENGTH = 1_000
MAX_CELLS = 50_000_000
MAX_SYMBOLS = 1_000_000

Message = tuple[Hashable, ...]


def encode_messages(rows: Rows, eos: Hashable = None, pad: Hashable = None) -> Codes:
    """Objects × positions. Symbols are coded from 1, in order; ABSENT follows a message's end."""
    if is_integer_table(rows) and eos is None and pad is None:
        vocabulary, codes = np.unique(rows, return_inverse=True)
        _check_size(len(codes), codes.shape[1], len(vocabulary))
        _check_not_one_hots(rows)
        return codes + 1
    messages = symbol_sequences(rows, eos, pad)
    symbols = sorted(set(chain.from_iterable(messages)), key=natural_order)
    lengths = np.array([len(message) for message in messages], dtype=np.intp)
    longest = int(lengths.max(initial=0))
    _check_size(len(messages), longest, len(symbols))
    code_of = {symbol: code for code, symbol in enumerate(symbols, start=1)}
    table = np.full((len(messages), longest), ABSENT, dtype=np.int32)
    table[np.arange(longest) < lengths[:, None]] = [
        code_of[symbol] for symbol in chain.from_iterable(messages)
    ]
    _check_not_one_hots(messages)
    return table


def symbol_sequences(rows: Rows, eos: Hashable = None, pad: Hashable = None) -> list[Message]:
    """Each message as a tuple, cut before its first `eos` and stripped of `pad`."""
    rows = flat_rows(rows, "messages")
    texts = [row.strip() for row in rows if isinstance(row, str)]
    if texts and len(texts) < len(rows):
        index = next(index for index, row in enumerate(rows) if not isinstance(row, str))
        raise InputError(f"messages[{index}] is {rows[index]!r}, but other messages are strings.")
    messages: list[Message]
    if texts:
        messages = list(split_messages(texts))
        if mark := joined_symbols(texts):
            cause = f"Each character of the messages counts as a symbol, {mark!r} too."
            advice = "If it separates the symbols, give lists of symbols."
            warnings.warn(f"{cause} {advice}", DoubtfulInputWarning, stacklevel=2)
    else:
        messages = [labels_of(row, "messages", index) for index, row in enumerate(rows)]
        _check_discrete(messages)
        _check_not_wrapped(messages)
    if eos is None and pad is None:
        return messages
    ends, pads = _spellings(eos), _spellings(pad)
    return [_trimmed(message, index, ends, pads) for index, message in enumerate(messages)]


def _check_discrete(messages: list[Message]) -> None:
    for index, message in enumerate(messages):
        for symbol in message:
            if isinstance(symbol, float):
                raise InputError(
                    f"messages[{index}] holds {symbol!r}, but symbols are whole numbers or text. "
                    "For probabilities or logits, take the argmax first."
                )


def _check_not_one_hots(messages: Rows) -> None:
    if are_one_hots(messages):
        warnings.warn(
            f"Every message is one 1 among 0s, and counts as {len(messages[0])} binary symbols. If "
            "each is the one-hot of a single symbol, give its index: messages.argmax(-1).",
            DoubtfulInputWarning,
            stacklevel=2,
        )


def _check_not_wrapped(messages: list[Message]) -> None:
    """A one-column table of strings would make each whole message one symbol."""
    if all(len(message) == 1 for message in messages):
        for index, (symbol,) in enumerate(messages):
            if isinstance(symbol, str) and (len(symbol.split()) > 1 or printed_lists([symbol])):
                raise InputError(
                    f"messages[{index}] is a row whose only symbol is {symbol!r}. "
                    "Give the strings themselves, not a table with one column."
                )


def _spellings(symbol: Hashable) -> set[Hashable]:
    """0 and "0" name the same symbol: a mark that matched nothing would pass unseen."""
    if symbol is None:
        return set()
    spellings = set(labels_of(symbol, "eos or pad", 0))
    texts = {str(spelling) for spelling in spellings}
    return spellings | texts | {int(t) for t in texts if t.removeprefix("-").isdecimal()}


def _trimmed(message: Message, index: int, ends: set[Hashable], pads: set[Hashable]) -> Message:
    end = next((at for at, symbol in enumerate(message) if symbol in ends), len(message))
    kept = [at for at in range(end) if message[at] not in pads]
    if kept and kept[-1] - kept[0] + 1 != len(kept):
        cause = f"has the padding symbol between other symbols: {' '.join(map(str, message))}."
        raise BadMessage(index, f"{cause} If it ends the message, give it as eos.")
    return tuple(message[at] for at in kept)


def natural_order(symbol: Hashable) -> tuple[int, int, str]:
    """2 sorts before 10, so that a file and an array break ties alike."""
    text = str(symbol)
    numeric = text.removeprefix("-").isdecimal() and len(text) < 20
    return (0, int(text), repr(symbol)) if numeric else (1, 0, text)


def _check_size(objects: int, longest: int, symbols: int) -> None:
    if longest > MAX_LENGTH or objects * longest > MAX_CELLS or symbols > MAX_SYMBOLS:
        raise InputError(
            f"The language has {objects:,} messages of up to {longest:,} symbols, from a "
            f"vocabulary of {symbols:,}. The limits are {MAX_LENGTH:,} symbols a message, "
            f"{MAX_CELLS:,} in all and a vocabulary of {MAX_SYMBOLS:,}."
        )
