"""Messages written as strings, as sequences of symbols: the same for a file and for Python."""

import re
import shlex
from collections import Counter
from collections.abc import Iterable, Sequence

from ray_imitation.errors import InputError

_PRINTED_LIST = re.compile(
    r"(?:tensor\(|array\()?\[([^\[\]]*)\](?:[^\[\]]*\))?|\(([^()]*,[^()]*)\)"
)
_SPREADSHEET_NUMBER = re.compile(r"\d(?:[.,]\d+)?[eE]\+\d+")
_JOINED_NUMBERS = re.compile(r"\d+([-,;._/|])\d+(?:\1\d+)*")
_JOINED_WORDS = re.compile(r"[^\W_]+([-,;._/|+:])[^\W_]+(?:\1[^\W_]+)*")
_ITEM = re.compile(r"""'([^']*)'|"([^"]*)"|([^\s,'"]+)""")
_NUMPY_SCALAR = re.compile(r"(?:np\.\w+|tensor)\(([^()]*)\)")
_FLOAT_ENDING = re.compile(r"(?<=\d)\.0*$")


class BadMessage(InputError):
    """In parts, so that a file's reader can give a line for the index, and `flags` that help."""

    def __init__(self, index: int, cause: str, flags: str = "") -> None:
        super().__init__(index, cause, flags)
        self.index, self.cause, self.flags = index, cause, flags

    def __str__(self) -> str:
        advice = " Give lists of symbols." if self.flags else ""
        return f"messages[{self.index}] {self.cause}{advice}"


class DoubtfulInputWarning(UserWarning):
    """The input can be read in another way, which would give other values."""


def printed_lists(texts: Sequence[str]) -> list[tuple[str, ...]] | None:
    """The items of texts such as [1, 2] and tensor([1., 2.]), if all texts are such."""
    if not all(map(_PRINTED_LIST.fullmatch, texts)):
        return None
    insides = [match[1] or match[2] or "" for match in map(_PRINTED_LIST.fullmatch, texts) if match]
    items = (_ITEM.findall(_NUMPY_SCALAR.sub(r"\1", inside)) for inside in insides)
    return [tuple("".join(item) for item in each) for each in items]


def joined_symbols(texts: Sequence[str]) -> str | None:
    """The mark, such as the dash of ka-mo, that stands between the letters of most messages."""
    marks = Counter(match[1] for text in texts if (match := _JOINED_WORDS.fullmatch(text)))
    spaced = any(len(text.split()) > 1 for text in texts)
    return next((m for m, count in marks.items() if 2 * count > len(texts) and not spaced), None)


def joined_attributes(labels: Iterable[str]) -> str | None:
    """The mark at which labels such as red;box all split into parts that recur."""
    distinct = set(labels)
    for mark in ";,|/+:_- ":
        rows = [label.split(mark) for label in distinct]
        if len(set(map(len, rows))) == 1:
            sizes = [len(set(column)) for column in zip(*rows, strict=True)]
            if sum(1 < size < len(distinct) for size in sizes) > 1:
                return mark
    return None


def split_messages(
    texts: Sequence[str], symbols: str = "auto", separator: str | None = None
) -> list[tuple[str, ...]]:
    """`symbols` is "spaces", "characters" or "auto", which decides once for all messages."""
    if symbols == "auto":
        if lists := printed_lists(texts):
            return [tuple(_FLOAT_ENDING.sub("", symbol) for symbol in each) for each in lists]
        if separator:
            return _separated(texts, separator)
        if 2 * sum(bool(_PRINTED_LIST.fullmatch(text)) for text in texts) > len(texts):
            odd = next(at for at, text in enumerate(texts) if not _PRINTED_LIST.fullmatch(text))
            cause = f"'{texts[odd]}' is not a list in brackets, as most others are."
            raise BadMessage(odd, cause, "--symbols")
        symbols = "spaces" if _is_spaced(texts) else "characters"
        if symbols == "characters":
            _check_words(texts)
    if symbols == "characters":
        return [tuple("".join(text.split())) for text in texts]
    # "1, 2" would otherwise make "1," and "1" two symbols.
    commas = all(", " in text or len(text.split()) == 1 for text in texts)
    return [tuple((text.replace(", ", " ") if commas else text).split()) for text in texts]


def _separated(texts: Sequence[str], separator: str) -> list[tuple[str, ...]]:
    if not any(separator in text for text in texts):
        raise BadMessage(0, f"'{texts[0]}' has no '{separator}' to split at, nor has any other.")
    mark = separator.strip() or None
    messages = [tuple(map(str.strip, text.removesuffix(separator).split(mark))) for text in texts]
    for index, message in enumerate(messages):
        if "" in message:
            raise BadMessage(index, f"'{texts[index]}' lacks a symbol beside a '{separator}'.")
    return messages


def _is_spaced(texts: Sequence[str]) -> bool:
    spaced = [at for at, text in enumerate(texts) if len(text.split()) > 1]
    known = {symbol for at in spaced for symbol in texts[at].split()}
    words = [t for t in texts if len(t) > 1 and len(t.split()) == 1 and t not in known]
    letters_only = all(len(symbol) == 1 for symbol in known)
    run_together = [word for word in words if letters_only and set(word) <= known]
    if spaced and (len(words) > len(spaced) or run_together):
        cause = f"'{texts[spaced[0]]}' has spaces but '{(run_together or words)[0]}' has none"
        flags = "--symbols spaces or --symbols characters"
        raise BadMessage(spaced[0], f"{cause}, so it is unclear what a symbol is.", flags)
    return bool(spaced)


def _check_words(texts: Sequence[str]) -> None:
    mostly_joined = 2 * sum(bool(_JOINED_NUMBERS.fullmatch(text)) for text in texts) > len(texts)
    only_numbers = all(text.isdecimal() or _JOINED_NUMBERS.fullmatch(text) for text in texts)
    for index, text in enumerate(texts):
        if _SPREADSHEET_NUMBER.fullmatch(text):
            cause = f"was turned into the number {text} by a spreadsheet."
            raise BadMessage(index, f"{cause} Import the column as text and save it again.")
        if (mostly_joined or only_numbers) and (match := _JOINED_NUMBERS.fullmatch(text)):
            cause = f"'{text}' has '{match[1]}', which may be a symbol or a separator."
            flags = f"--symbol-separator {shlex.quote(match[1])} or --symbols characters"
            raise BadMessage(index, cause, flags)
