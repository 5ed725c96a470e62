"""A language file: a column of messages and one column per attribute."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ray_imitation.errors import InputError, suggestion
from ray_imitation.metrics.strings import BadMessage, split_messages
from ray_imitation.tabular.names import ID_NAME, listed, lookalike_notices, name_key
from ray_imitation.tabular.sheet import Sheet, read_sheet

_GROUP_NAMES = {"language", "lang", "expert", "agent", "sender", "speaker", "seed", "run", "epoch"}
_NUMBER = re.compile(r"[+-]?[\d.,]+(?:[eE][+-]?\d+)?")
_WHOLE_NUMBER = re.compile(r"(-?\d+)[.,]0+")
_MISSING = {"na", "n/a", "nan", "null", "<na>"}
# In fewer rows, a real attribute may well have no value twice.
_ROWS_TO_SUSPECT = 10


@dataclass(frozen=True)
class LanguageTable:
    attributes: tuple[str, ...]
    meanings: list[tuple[str, ...]]
    messages: list[tuple[str, ...]]
    lines: list[int]
    notices: tuple[str, ...] = ()


def read_language(
    path: str | Path,
    *,
    message_column: str = "message",
    attribute_columns: Sequence[str] | None = None,
    symbols: str = "auto",
    where: Sequence[tuple[str, str]] = (),
) -> LanguageTable:
    """Read a language. `where` keeps the rows with these (column, value) pairs.

    Show the user the result's notices: they tell of anything that was left out or merged.
    """
    sheet = read_sheet(path, [message_column])
    message_at = sheet.position(message_column)
    for column, value in where:
        sheet = _rows_where(sheet, column, value)
    notices: list[str] = []
    if attribute_columns is None:
        taken = {message_at, *(sheet.position(column) for column, _ in where)}
        positions = _attribute_positions(sheet, taken, notices)
    else:
        positions = [sheet.position(name) for name in attribute_columns]
    if not positions:
        raise sheet.header_error("there is no attribute column beside the messages.")
    if len({message_at, *positions}) <= len(positions):
        raise sheet.header_error("a column is named twice, as attribute or message.")
    messages = _messages(sheet, message_at, symbols, notices)
    columns = [_labels(sheet, at, notices) for at in positions]
    return LanguageTable(
        attributes=tuple(sheet.header[at] for at in positions),
        meanings=list(zip(*columns, strict=True)),
        messages=messages,
        lines=sheet.lines,
        notices=tuple(f"{sheet.path}: {notice}" for notice in notices),
    )


def located(error: BadMessage, path: Path, lines: list[int]) -> InputError:
    advice = f" Write the messages alike, or give {error.flags}." if error.flags else ""
    return InputError(f"{path}, line {lines[error.index]}: the message {error.cause}{advice}")


def _messages(sheet: Sheet, at: int, symbols: str, notices: list[str]) -> list[tuple[str, ...]]:
    texts = sheet.filled_column(at, "For an empty message, write only an end symbol (--eos).")
    digits_only = symbols == "auto" and all(text.isdecimal() for text in texts)
    if digits_only and len(set(map(len, texts))) > 1 and not any(re.match("0.", t) for t in texts):
        notices.append(
            "each digit is read as a symbol. The messages differ in length and none starts with "
            "0: check that no spreadsheet dropped leading zeros. If each number is one symbol, "
            "give --symbols spaces."
        )
    try:
        return split_messages(texts, symbols)
    except BadMessage as error:
        raise located(error, sheet.path, sheet.lines) from None


def _rows_where(sheet: Sheet, column: str, value: str) -> Sheet:
    at = sheet.position(column)
    kept = [index for index, row in enumerate(sheet.rows) if name_key(row[at]) == name_key(value)]
    if not kept:
        known = suggestion(value, dict.fromkeys(row[at] for row in sheet.rows))
        raise sheet.header_error(f"no row has '{value}' as its '{column}'. {known}")
    return replace(sheet, rows=[sheet.rows[i] for i in kept], lines=[sheet.lines[i] for i in kept])


def _attribute_positions(sheet: Sheet, taken: set[int], notices: list[str]) -> list[int]:
    """Every other column, but for those that only identify the row or the file."""
    others = [at for at in range(len(sheet.header)) if at not in taken]
    values = {at: {row[at] for row in sheet.rows} for at in others}
    some_vary = any(len(each) > 1 for each in values.values())
    positions, constant = [], []
    for at in others:
        name, unique = sheet.header[at], len(values[at]) == len(sheet.rows)
        advice = "Name the attribute columns (--attributes), or remove it."
        if values[at] == {""}:
            notices.append(f"column '{name}' is empty and is left out.")
        elif len(values[at]) == 1 and some_vary:
            constant.append(name)
        elif len(others) > 1 and ID_NAME.fullmatch(name_key(name)) and (unique or not name):
            notices.append(f"column '{name or at + 1}' is taken for a row id and is left out.")
        elif len(others) > 1 and unique and len(sheet.rows) >= _ROWS_TO_SUSPECT:
            cause = f"column '{name}' differs in every row, as an id does and attributes do not."
            raise sheet.header_error(f"{cause} {advice}")
        else:
            positions.append(at)
            if name_key(name) in _GROUP_NAMES and len(values[at]) > 1:
                notices.append(
                    f"column '{name}' counts as an attribute. If it tells several languages "
                    f"apart, pick one: --where {name}={sheet.rows[0][at]}"
                )
    if constant:
        # As an attribute, a remark or a language's name would lower context independence.
        notices.append(f"left out, the same in every row: {listed(constant)} (see --attributes).")
    return positions


def _labels(sheet: Sheet, position: int, notices: list[str]) -> list[str]:
    """One spelling for each value: Red and red are one, as are 1 and 1.0, but not A and a."""
    cells = sheet.filled_column(position, "Every object needs a value for every attribute.")
    first: dict[str, str] = {}
    spelling = {cell: first.setdefault(_label_key(cell), cell) for cell in dict.fromkeys(cells)}
    if merged := [cell for cell, kept in spelling.items() if cell != kept]:
        notices.append(
            f"in column '{sheet.header[position]}', {listed(merged)} count as "
            f"{listed(spelling[cell] for cell in merged)}."
        )
    labels = [spelling[cell] for cell in cells]
    notices += lookalike_notices(labels, sheet.header[position])
    if strays := _strays(labels):
        notices.append(
            f"in column '{sheet.header[position]}', {listed(strays)} may be missing or mistyped "
            f"(line {sheet.lines[labels.index(strays[0])]}), but counts as a value of its own."
        )
    return labels


def _strays(labels: list[str]) -> list[str]:
    """NA and the like, and the odd word in a column of numbers."""
    words = [label for label in labels if not _NUMBER.fullmatch(label)]
    rare = 4 * len(words) < len(labels)
    return [word for word in dict.fromkeys(words) if rare or name_key(word) in _MISSING]


def _label_key(label: str) -> str:
    if match := _WHOLE_NUMBER.fullmatch(label):
        return match[1]
    return name_key(label) if len(label) > 1 else unicodedata.normalize("NFKC", label)
