"""Cells as numbers, with a decimal point or a decimal comma."""

import math
import re
from collections.abc import Sequence

from ray_imitation.metrics.reading import NUMBER
from ray_imitation.tabular.sheet import Sheet

_MISSING = {"", "-", "–", "—", "na", "n/a", "n.a.", "#n/a", "nan", "null", "none"}
# The minus sign, and the full-width digits of East Asian keyboards.
_ASCII = {ord("−"): ord("-")} | {code + 0xFEE0: code for code in range(ord("+"), ord("9") + 1)}
_ID = re.compile(r"[\de_-]*[a-df-z][a-z_-]*\d[\w-]*")  # such as 307c8a56; 1e5 is a number
_PLAIN = re.compile(r"[+-]?(?:\d+([.,])?\d*|([.,])\d+)(?:e[+-]?\d+)?")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([., '’])\d{3}(?:\1\d{3})*(?:(?!\1)([.,])\d+)?")
_EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")


def read_numbers(sheet: Sheet, positions: Sequence[int]) -> list[list[float]]:
    """Rows × `positions`. A cell that is empty or says NA is NaN."""
    texts = [[_tidied(row[at]) for at in positions] for row in sheet.rows]
    decimal_mark = _decimal_mark({text for row in texts for text in row}, sheet.delimiter)
    numbers = []
    for line, row, tidied in zip(sheet.lines, sheet.rows, texts, strict=True):
        values = []
        for at, text in zip(positions, tidied, strict=True):
            try:
                values.append(_number(text, decimal_mark))
            except ValueError as cause:
                place = f"'{row[at][:60]}' in column '{sheet.header[at]}'"
                raise sheet.error(line, f"{place} {cause}") from None
        numbers.append(values)
    return numbers


def holds_only_words(sheet: Sheet, position: int) -> bool:
    """Ids, or remarks and labels: no number, and mostly text that does not start like one."""
    texts = {_tidied(row[position]) for row in sheet.rows} - _MISSING
    if 2 * sum(bool(_ID.fullmatch(text)) for text in texts) > len(texts):
        return True
    doubtful = [text for text in texts if re.match(r"\W*\d", text)]
    return 2 * len(doubtful) < len(texts) and not any(map(NUMBER.fullmatch, doubtful))


def _tidied(cell: str) -> str:
    return " ".join(cell.lower().translate(_ASCII).split())


def _decimal_mark(texts: set[str], delimiter: str) -> str | None:
    """The mark that decides what 1,234 and 1.234 mean in this file, if anything does."""
    unclear = {text: match[1] for text in texts if (match := _EITHER_WAY.fullmatch(text))}
    clear = texts - unclear.keys() - _MISSING
    marks = set()
    for text in clear:
        if match := _PLAIN.fullmatch(text):
            marks.add(match[1] or match[2])
        elif match := _GROUPED.fullmatch(text):
            marks.add(match[2] or {".": ",", ",": "."}.get(match[1]))
    marks.discard(None)
    if not marks:
        # Thousands would hardly be all in one range, unless whole numbers are among them.
        usual = "," if delimiter == ";" else "."
        marks = set(unclear.values()) if delimiter != "," and not clear else {usual}
    return marks.pop() if len(marks) == 1 else None


def _number(text: str, decimal_mark: str | None) -> float:
    if text in _MISSING:
        return math.nan
    if (match := _EITHER_WAY.fullmatch(text)) and match[1] != decimal_mark:
        whole, decimal = text.replace(match[1], ""), text.replace(match[1], ".")
        raise ValueError(f"could be {whole} or {decimal}. Write {whole} or {decimal}0.")
    if not _PLAIN.fullmatch(text):
        if not (match := _GROUPED.fullmatch(text)):
            raise ValueError("is not a number. Write a bare number, or leave the cell empty.")
        text = text.replace(match[1], "")
    value = float(text.replace(",", "."))
    if not math.isfinite(value):
        raise ValueError("is too large.")
    return value
