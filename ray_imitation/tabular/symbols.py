"""A column of messages as sequences of symbols."""

import re

from ray_imitation.tabular.sheet import Sheet

_PRINTED_LIST = re.compile(
    r"(?:tensor\(|array\()?\[([^\[\]]*)\](?:[^\[\]]*\))?|\(([^()]*,[^()]*)\)"
)
_SPREADSHEET_NUMBER = re.compile(r"\d(?:[.,]\d+)?[eE]\+\d+")
_JOINED_NUMBERS = re.compile(r"\d+([-,;._/|])\d+(?:\1\d+)*")


def split_messages(
    sheet: Sheet, position: int, symbols: str, notices: list[str]
) -> list[tuple[str, ...]]:
    """`symbols` is "spaces", "characters" or "auto", which decides once for the whole file."""
    texts = sheet.filled_column(position, "For an empty message, write only an end symbol (--eos).")
    if symbols == "auto":
        lists = [match for text in texts if (match := _PRINTED_LIST.fullmatch(text))]
        if len(lists) == len(texts):
            return [tuple(re.findall(r"[^\s,'\"]+", match[1] or match[2] or "")) for match in lists]
        if 2 * len(lists) > len(texts):
            odd = next(at for at, text in enumerate(texts) if not _PRINTED_LIST.fullmatch(text))
            cause = f"the message '{texts[odd]}' is not a list in brackets, as most others are."
            raise sheet.error(sheet.lines[odd], f"{cause} Write them alike, or give --symbols.")
        symbols = "spaces" if _is_spaced(sheet, texts) else "characters"
        if symbols == "characters":
            _check_words(sheet, texts, notices)
    if symbols == "characters":
        return [tuple("".join(text.split())) for text in texts]
    # "1, 2" would otherwise make "1," and "1" two symbols.
    commas = all(", " in text or len(text.split()) == 1 for text in texts)
    return [tuple((text.replace(", ", " ") if commas else text).split()) for text in texts]


def _is_spaced(sheet: Sheet, texts: list[str]) -> bool:
    spaced = [at for at, text in enumerate(texts) if len(text.split()) > 1]
    if not spaced:
        return False
    known = {symbol for at in spaced for symbol in texts[at].split()}
    words = [
        at
        for at, text in enumerate(texts)
        if len(text) > 1 and len(text.split()) == 1 and text not in known
    ]
    letters_only = all(len(symbol) == 1 for symbol in known)
    run_together = [at for at in words if letters_only and set(texts[at]) <= known]
    if len(words) > len(spaced) or run_together:
        word, other = (run_together or words)[0], spaced[0]
        raise sheet.error(
            sheet.lines[other],
            f"the message '{texts[other]}' has spaces but '{texts[word]}' on line "
            f"{sheet.lines[word]} has none, so it is unclear what a symbol is. "
            "Write them alike, or give --symbols spaces or --symbols characters.",
        )
    return True


def _check_words(sheet: Sheet, texts: list[str], notices: list[str]) -> None:
    mostly_joined = 2 * sum(bool(_JOINED_NUMBERS.fullmatch(text)) for text in texts) > len(texts)
    for line, text in zip(sheet.lines, texts, strict=True):
        if _SPREADSHEET_NUMBER.fullmatch(text):
            cause = f"a spreadsheet has turned the message into the number {text}."
            raise sheet.error(line, f"{cause} Import the column as text and save it again.")
        if mostly_joined and (match := _JOINED_NUMBERS.fullmatch(text)):
            raise sheet.error(
                line,
                f"in the message '{text}', '{match[1]}' may be a symbol or a separator. "
                "Separate symbols by spaces, or give --symbols characters.",
            )
    digits_only = all(text.isdecimal() for text in texts)
    if digits_only and len(set(map(len, texts))) > 1 and not any(re.match("0.", t) for t in texts):
        notices.append(
            "each digit is read as a symbol. The messages differ in length and none starts with "
            "0: check that no spreadsheet dropped leading zeros. If each number is one symbol, "
            "give --symbols spaces."
        )
