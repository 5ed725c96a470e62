"""The one reader behind languages, score tables and ratings: a file as named columns of text."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path

from ray_imitation.errors import InputError, suggestion
from ray_imitation.tabular.decoding import read_table_text
from ray_imitation.tabular.names import NUMBER, name_key

MAX_ROWS = 500_000
MAX_COLUMNS = 1_000

# The comma comes late because files with the other delimiters may hold decimal commas.
_DELIMITERS = "\t;,|"
_PREVIEW_ROWS = 60
_END = "\0"
_INVISIBLE = re.compile("[\ufeff\u200b\u200e\u200f\x1a]")
_FORMULA_GUARD = re.compile(r"^'(?=[=+\-@])")
_SPREADSHEET_ERRORS = {"#N/A", "#NAME?", "#REF!", "#VALUE!", "#DIV/0!", "#NUM!", "#NULL!"}
_TEXT_FORMULA = re.compile(r'="([^"]*)"')

NumberedRow = tuple[int, list[str]]


@dataclass(frozen=True)
class Sheet:
    path: Path
    delimiter: str
    header: tuple[str, ...]
    header_line: int
    rows: list[list[str]]
    lines: list[int]
    notices: tuple[str, ...] = ()

    def has(self, name: str) -> bool:
        return name_key(name) in map(name_key, self.header)

    def only(self, indices: list[int]) -> "Sheet":
        rows, lines = [self.rows[at] for at in indices], [self.lines[at] for at in indices]
        return replace(self, rows=rows, lines=lines)

    def position(self, name: str, advice: str = "") -> int:
        """Where a column is, whatever its letter case."""
        found = [at for at, other in enumerate(self.header) if name_key(other) == name_key(name)]
        if not found:
            known = suggestion(name, filter(None, self.header))
            raise self.header_error(f"there is no column '{name}'. {known} {advice}".strip())
        return found[0]

    def filled_column(self, position: int, advice: str = "") -> list[str]:
        cells = [row[position] for row in self.rows]
        if "" in cells:
            name = self.header[position] or f"number {position + 1}"
            line = self.lines[cells.index("")]
            raise self.error(line, f"the cell in column '{name}' is empty. {advice}".strip())
        for line, cell in zip(self.lines, cells, strict=True):
            if cell in _SPREADSHEET_ERRORS:
                raise self.error(line, f"{cell} is a spreadsheet's error, not a value. Mend it.")
        return cells

    def error(self, line: int, cause: str) -> InputError:
        return _error(self.path, line, cause)

    def header_error(self, cause: str) -> InputError:
        return self.error(self.header_line, cause)


def read_sheet(
    path: str | Path,
    expected: Sequence[str] = (),
    encoding: str | None = None,
    header_fault: Callable[[list[str]], str] | None = None,
) -> Sheet:
    """Read CSV or TSV. The header is the first row with the `expected` names, if one has them.

    If none has, `header_fault` may say what kind of file the likeliest header shows this to be.
    """
    path, wanted = Path(path), set(map(name_key, expected))
    text, notices = read_table_text(path, encoding)
    text = unicodedata.normalize("NFC", _INVISIBLE.sub("", text))
    if _END in text:
        raise InputError(f"{path}: not text in this encoding. Name another with --encoding.")
    delimiter, header_line = _layout(path, text, wanted)
    records = (record for record in _records(path, text, delimiter) if record[0] >= header_line)
    _, header = next(records)
    width = _filled_width(header)
    unexpected = width == 1 or not wanted <= set(map(name_key, header))
    if unexpected and header_fault and (cause := header_fault(header[:width])):
        raise _error(path, header_line, cause)
    if len(header) == 1:
        cause = "found only one column. Separate the columns by commas, semicolons or tabs."
        raise _error(path, header_line, cause)
    if width > MAX_COLUMNS:
        raise _error(path, header_line, f"more than the limit of {MAX_COLUMNS:,} columns.")
    header = header[:width]
    _check_distinct(path, header_line, header)
    rows, lines = [], []
    for line, cells in records:
        if len(cells) < width or any(cells[width:]):
            found = len(cells) if len(cells) < width else _filled_width(cells)
            raise _error(path, line, _width_cause(found, width, header_line, delimiter))
        if cells[:width] != header:  # Joined files repeat their header.
            rows.append(cells[:width])
            lines.append(line)
        if len(rows) > MAX_ROWS:
            raise _error(path, line, f"more than the limit of {MAX_ROWS:,} rows.")
    if not rows:
        raise _error(path, header_line, "there are no rows below the header.")
    used = [at for at, name in enumerate(header) if name or any(row[at] for row in rows)]
    if len(used) < width:
        header, rows = [header[at] for at in used], [[row[at] for at in used] for row in rows]
    return Sheet(path, delimiter, tuple(header), header_line, rows, lines, tuple(notices))


def _layout(path: Path, text: str, expected: set[str]) -> tuple[str, int]:
    """The delimiter, and the line of the header."""
    previews = {
        delimiter: list(islice(_records(path, text, delimiter, strict=False), _PREVIEW_ROWS))
        for delimiter in _DELIMITERS
    }
    if not all(previews.values()):
        raise InputError(f"{path}: the file is empty.")
    for delimiter, preview in previews.items():
        for line, cells in preview:
            if expected and len(cells) > 1 and expected <= set(map(name_key, cells)):
                return delimiter, line
    for delimiter, preview in previews.items():
        # Judged from the end, where no title is.
        body = [cells for _, cells in preview[len(preview) // 2 :]]
        if 2 * sum(len(cells) > 1 for cells in body) > len(body):
            width = Counter(map(_filled_width, body)).most_common(1)[0][0]
            return delimiter, _header_line(preview, max(width, 2))
    return ",", previews[","][0][0]


def _header_line(preview: list[NumberedRow], width: int) -> int:
    """The first row as wide as the table; narrower ones above it are titles."""
    at = next((at for at, (_, cells) in enumerate(preview) if _filled_width(cells) >= width), 0)
    # A header that lacks a name must not pass for a title, and the first scores for the header.
    if at and all(cell in ("", "NA") or NUMBER.fullmatch(cell) for cell in preview[at][1][1:]):
        above_line, above = preview[at - 1]
        if _filled_width(above) > 1:
            return above_line
    return preview[at][0]


def _records(path: Path, text: str, delimiter: str, strict: bool = True) -> Iterator[NumberedRow]:
    """The rows that hold anything, each with the line on which it starts."""
    # A quotation mark left open swallows every later line, this last one too.
    source = chain(io.StringIO(text, newline=None), ["\n", _END])
    reader = csv.reader(source, delimiter=delimiter, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            if cells == [_END]:
                return
            if strict and cells and cells[-1].endswith(_END):
                raise _error(path, line, 'a quotation mark (") is opened and never closed.')
            cleaned = [_cleaned(cell) for cell in cells]
            if any(cleaned):
                yield line, cleaned
            line = reader.line_num + 1
    except csv.Error as error:
        if strict:
            raise _error(path, line, f"{error}. Is a quotation mark left open?") from None
        yield line, [""]


def _cleaned(cell: str) -> str:
    cell = cell.strip()
    # Exports write ="007" so that a spreadsheet keeps the zeros.
    if cell.startswith("=") and (match := _TEXT_FORMULA.fullmatch(cell)):
        return match[1].strip()
    return _FORMULA_GUARD.sub("", cell) if cell.startswith("'") else cell


def _filled_width(cells: list[str]) -> int:
    return max((at + 1 for at, cell in enumerate(cells) if cell), default=0)


def _check_distinct(path: Path, line: int, header: list[str]) -> None:
    for key, count in Counter(name_key(name) for name in header if name).items():
        if count > 1:
            raise _error(path, line, f"{count} columns are named '{key}'. Rename or remove one.")


def _width_cause(found: int, width: int, header_line: int, delimiter: str) -> str:
    cause = f"found {found} cell(s), but the header on line {header_line} has {width}."
    if found < width:
        return f"{cause} Complete the row or remove it."
    return f"{cause} Name every column, and put quotes around a cell that holds {delimiter!r}."


def _error(path: Path, line: int, cause: str) -> InputError:
    return InputError(f"{path}, line {line}: {cause}")
