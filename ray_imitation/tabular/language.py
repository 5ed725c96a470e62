"""A language file: a row for each object, with its attributes and its message."""

import re
import shlex
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ray_imitation.errors import InputError, suggestion
from ray_imitation.metrics.strings import BadMessage, joined_symbols, split_messages
from ray_imitation.tabular import egg
from ray_imitation.tabular.attributes import attribute_labels, attribute_positions
from ray_imitation.tabular.names import first_spellings, name_key
from ray_imitation.tabular.sheet import Sheet, read_sheet

Symbols = tuple[str, ...]

_LAYOUT = "A language file has a header, a column of messages and a column for each attribute."


@dataclass(frozen=True)
class LanguageOptions:
    """The options of `score`, and of a sweep's files. docs/measures.md explains them."""

    message_column: str = "message"
    attribute_columns: Sequence[str] | None = None
    symbols: str = "auto"
    symbol_separator: str | None = None
    attribute_separator: str | None = None
    where: Mapping[str, str] = field(default_factory=dict)
    by: str | None = None
    encoding: str | None = None


@dataclass(frozen=True)
class LanguageTable:
    """Show the user its notices: they tell of anything that was left out, merged or guessed."""

    path: Path
    group: str  # its value in the column `by`
    attributes: tuple[str, ...]
    meanings: list[tuple[str, ...]]
    messages: list[Symbols]
    lines: list[int]
    notices: tuple[str, ...]
    separator: str  # between the symbols of a message

    @property
    def title(self) -> str:
        return f"{self.path} ({self.group})" if self.group else str(self.path)


def read_languages(path: Path, options: LanguageOptions) -> list[LanguageTable]:
    """One language, or with `by`, one for each value of that column."""
    if egg.is_saved_by_torch(path):
        sheet = egg.read_interaction(path, options.attribute_columns)
        options = replace(options, attribute_columns=sheet.header[:-1], symbols="auto")
    else:
        sheet = read_sheet(path, [options.message_column], options.encoding, _header_fault)
    for column, value in options.where.items():
        sheet = _rows_where(sheet, column, value)
    notices: list[str] = []
    # Split all languages alike, since one of them alone may not show what a symbol is.
    messages = _messages(sheet, options, notices)
    groups = defaultdict(list)
    names = sheet.filled_column(sheet.position(options.by)) if options.by else [""] * len(messages)
    for index, name in enumerate(first_spellings(names)):
        groups[name].append(index)
    return [
        _language(sheet.only(rows), name, [messages[at] for at in rows], options, notices.copy())
        for name, rows in groups.items()
    ]


def located(error: BadMessage, path: Path, lines: list[int]) -> InputError:
    advice = f" Mend the file, or give {error.flags}." if error.flags else ""
    return InputError(f"{path}, line {lines[error.index]}: the message {error.cause}{advice}")


def _language(
    sheet: Sheet, group: str, messages: list[Symbols], options: LanguageOptions, notices: list[str]
) -> LanguageTable:
    message_at, separator = sheet.position(options.message_column), options.attribute_separator
    if options.attribute_columns is None:
        taken = {message_at, *map(sheet.position, filter(None, (*options.where, options.by)))}
        positions = attribute_positions(sheet, taken, separator, notices)
    else:
        positions = [sheet.position(name) for name in options.attribute_columns]
    if not positions:
        raise sheet.header_error("there is no attribute column beside the messages.")
    if len({message_at, *positions}) <= len(positions):
        raise sheet.header_error("a column is named twice, as attribute or message.")
    columns = [each for at in positions for each in attribute_labels(sheet, at, separator, notices)]
    if separator and len(columns) == len(positions):
        raise sheet.header_error(f"no attribute's cell has '{separator}' (--attribute-separator).")
    meanings = list(zip(*(labels for _, labels in columns), strict=True))
    if len(set(zip(meanings, messages, strict=True))) > len(set(meanings)):
        unused = [at for at in range(len(sheet.header)) if at not in (message_at, *positions)]
        notices.append(_recurrence(sheet, unused, meanings, messages))
    told = (*sheet.notices, *(f"{sheet.path}: {notice}" for notice in notices))
    attributes = tuple(name for name, _ in columns)
    joined = all("".join(m) == row[message_at] for m, row in zip(messages, sheet.rows, strict=True))
    between = options.symbol_separator or ("" if joined and options.symbols != "spaces" else " ")
    return LanguageTable(
        sheet.path, group, attributes, meanings, messages, sheet.lines, told, between
    )


def _recurrence(
    sheet: Sheet, unused: list[int], meanings: list[tuple[str, ...]], messages: list[Symbols]
) -> str:
    """Names the column, if there is one, within whose values each object has one message."""
    cause = "objects recur with other messages, and all rows count as one language."
    for at in unused:
        cells = [row[at] for row in sheet.rows]
        keys = list(zip(cells, meanings, strict=True))
        explains = len(set(zip(keys, messages, strict=True))) == len(set(keys))
        if explains and 2 * len(set(cells)) <= len(cells):
            return f"{cause} If they are several, give --by {sheet.header[at]}"
    return f"{cause} If a column tells several apart, name it with --by."


def _header_fault(header: list[str]) -> str:
    line = ",".join(header)
    if line.startswith("{"):
        return f"this is JSON, which is not read. {_LAYOUT}"
    if re.fullmatch(r"\[[^\[\]]*\]", line):
        return f"this line is one list. If it is a message, the meanings are missing. {_LAYOUT}"
    if len(header) == 1:
        return f"found only one column: the meanings or the delimiters are missing. {_LAYOUT}"
    if not re.search(r"[^\W\d_e]", line):
        return f"this line holds data, so the header is missing. {_LAYOUT}"
    return ""


def _messages(sheet: Sheet, options: LanguageOptions, notices: list[str]) -> list[Symbols]:
    advice = "Name the column of messages with --message-column, or add a header if there is none."
    position = sheet.position(options.message_column, advice)
    texts = sheet.filled_column(position, "For an empty message, write only an end symbol (--eos).")
    if options.symbol_separator and options.symbols != "auto":
        raise InputError("Give --symbols or --symbol-separator, not both.")
    try:
        messages = split_messages(texts, options.symbols, options.symbol_separator)
    except BadMessage as error:
        raise located(error, sheet.path, sheet.lines) from None
    if options.symbols != "auto" or options.symbol_separator:
        return messages
    if mark := joined_symbols(texts):
        notices.append(
            f"each character is read as a symbol, '{mark}' too. If it separates the symbols, give "
            f"--symbol-separator {shlex.quote(mark)}; if not, --symbols characters."
        )
    digits_only = all(text.isdecimal() for text in texts)
    if digits_only and len(set(map(len, texts))) > 1 and not any(re.match("0.", t) for t in texts):
        notices.append(
            "each digit is read as a symbol. The messages differ in length and none starts with "
            "0: check that no spreadsheet dropped leading zeros. If each number is one symbol, "
            "give --symbols spaces."
        )
    return messages


def _rows_where(sheet: Sheet, column: str, value: str) -> Sheet:
    at = sheet.position(column)
    kept = [index for index, row in enumerate(sheet.rows) if name_key(row[at]) == name_key(value)]
    if not kept:
        known = suggestion(value, dict.fromkeys(row[at] for row in sheet.rows))
        raise sheet.header_error(f"no row has '{value}' as its '{column}'. {known}")
    return sheet.only(kept)
