"""Messages written as strings, as sequences of symbols: the same for a file and for Python."""

import re
from collections.abc import Sequence

from ray_imitation.errors import InputError

_PRINTED_LIST = re.compile(
    r"(?:tensor\(|array\()?\[([^\[\]]*)\](?:[^\[\]]*\))?|\(([^()]*,[^()]*)\)"
)
_SPREADSHEET_NUMBER = re.compile(r"\d(?:[.,]\d+)?[eE]\+\d+")
_JOINED_NUMBERS = re.compile(r"\d+([-,;._/|])\d+(?:\1\d+)*")


class BadMessage(InputError):
    """In parts, so that a file's reader can give a line for the index, and `flags` that help."""

    def __init__(self, index: int, cause: str, flags: str = "") -> None:
        super().__init__(index, cause, flags)
        self.index, self.cause, self.flags = index, cause, flags

    def __str__(self) -> str:
        advice = " Give lists of symbols." if self.flags else ""
        return f"messages[{self.index}] {self.cause}{advice}"


def split_messages(texts: Sequence[str], symbols: str = "auto") -> list[tuple[str, ...]]:
    """`symbols` is "spaces", "characters" or "auto", which decides once for all messages."""
    if symbols == "auto":
        lists = [match for text in texts if (match := _PRINTED_LIST.fullmatch(text))]
        if len(lists) == len(texts):
            return [tuple(re.findall(r"[^\s,'\"]+", match[1] or match[2] or "")) for match in lists]
        if 2 * len(lists) > len(texts):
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
    for index, text in enumerate(texts):
        if _SPREADSHEET_NUMBER.fullmatch(text):
            cause = f"was turned into the number {text} by a spreadsheet."
            raise BadMessage(index, f"{cause} Import the column as text and save it again.")
        if mostly_joined and (match := _JOINED_NUMBERS.fullmatch(text)):
            cause = f"'{text}' has '{match[1]}', which may be a symbol or a separator."
            raise BadMessage(index, cause, "--symbols characters")
