"""Feature vectors as a game's objects, from a .npy file, a .npz file or a table."""

import hashlib
import math
import re
import zipfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from ray_imitation.errors import InputError
from ray_imitation.metrics.messages import natural_order
from ray_imitation.metrics.reading import NUMBER, label_key, name_key
from ray_imitation.tabular.columns import ID_NAME
from ray_imitation.tabular.numbers import holds_only_words, read_numbers
from ray_imitation.tabular.sheet import Sheet, read_sheet

MAX_NUMBERS = 500_000_000  # 2 GB as float32
_MAX_VALUES = np.iinfo(np.int16).max
_LABEL_NAME = re.compile(r"(.*[ _.])?(labels?|class(es)?|targets?|category)")
_MISSING_LABELS = {"", "nan", "NaN", "NA", "N/A", "<NA>", "NULL"}
# In fewer rows, a real feature may well rise by 1 from each row to the next.
_ROWS_OF_A_COUNTER = 5


@dataclass(frozen=True, eq=False)
class Features:
    rows: NDArray[np.float32]  # objects × numbers
    attributes: NDArray[np.int16]  # objects × attributes; no columns if there are no labels
    attribute_names: tuple[str, ...]
    value_labels: tuple[tuple[str, ...], ...]  # each attribute's, in the order of their codes

    @cached_property
    def digest(self) -> str:
        """A hash of the rows and attributes, whichever file they came from."""
        content = hashlib.sha256(repr((self.rows.shape, self.attributes.shape)).encode())
        content.update(np.ascontiguousarray(self.rows, "<f4").data)
        content.update(self.attributes.astype("<i2").tobytes())
        return content.hexdigest()


def read_features(
    path: str | Path,
    attribute_columns: Sequence[str] | None = None,
    ignore_columns: Sequence[str] | None = None,
    encoding: str | None = None,
) -> Features:
    """In a table, every column that the two lists do not name is a feature."""
    path = Path(path)
    if path.suffix.lower() not in (".npy", ".npz"):
        named = [*(attribute_columns or ()), *filter(None, ignore_columns or ())]
        sheet = read_sheet(path, expected=named, encoding=encoding)
        return _from_table(sheet, attribute_columns or (), ignore_columns or ())
    if attribute_columns or ignore_columns:
        cause = "`attribute_columns` and `ignore_columns` are for tables."
        raise InputError(f"{path}: {cause} A .npz file has its attributes in the array `labels`.")
    try:
        rows, labels = _read_arrays(path)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror or error}.") from None
    except Exception as error:  # zipfile, zlib and NumPy raise many kinds for a damaged file
        raise InputError(f"{path}: damaged, or not a {path.suffix} file ({error}).") from None
    if labels.ndim not in (1, 2) or len(labels) != len(rows):
        cause = f"`labels` has the shape {labels.shape}, but `features` has {len(rows):,} rows."
        raise InputError(f"{path}: {cause} Give one label, or one row of labels, for each.")
    columns = labels.reshape(len(rows), -1).T
    if len(columns) > 2 and np.isin(labels, (0, 1)).all() and (labels.sum(axis=1) == 1).all():
        raise InputError(f"{path}: `labels` is one-hot. Save labels.argmax(axis=1) instead.")
    names = ["label"] if len(columns) == 1 else [f"label_{at + 1}" for at in range(len(columns))]
    texts = {
        name: list(map(_text, each.tolist())) for name, each in zip(names, columns, strict=True)
    }
    return _checked(rows, texts, lambda row: f"{path}, row {row} (counted from 0)")


def _read_arrays(path: Path) -> tuple[np.ndarray, np.ndarray]:
    labels = None
    if path.suffix.lower() == ".npy":
        with path.open("rb") as file:
            rows = _read_array(file, f"{path}: the array")
    else:
        with zipfile.ZipFile(path) as archive:
            if any(member.comment for member in archive.infolist()):
                raise ValueError("an entry of its directory runs into the next")
            # Opening each array checks its name, so that damage cannot hide the labels.
            files = {name.removesuffix(".npy"): archive.open(name) for name in archive.namelist()}
            if "features" not in files:
                advice = "Save it with np.savez(FILE, features=..., labels=...)."
                raise InputError(f"{path}: has the arrays {[*files]}, but no `features`. {advice}")
            rows = _read_array(files["features"], f"{path}: `features`")
            if "labels" in files:
                labels = _read_array(files["labels"], f"{path}: `labels`")
    if rows.ndim != 2 or min(rows.shape) < 2 or rows.dtype.kind not in "fiub":
        raise InputError(
            f"{path}: the features are {rows.dtype.name} with the shape {rows.shape}. They must be "
            "numbers, with one row for each object, and at least two rows and two columns."
        )
    return rows, np.empty((len(rows), 0)) if labels is None else labels


def _read_array(file: IO[bytes], title: str) -> np.ndarray:
    """The header is read first, so that a file past the limit is refused at once."""
    first_version = npy.read_magic(file) == (1, 0)
    read_header = npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0
    shape, _, dtype = read_header(file)
    if dtype.kind not in "fiubUS":
        advice = "Save it with .astype(float) or, for labels, with .astype(str)."
        raise InputError(f"{title} has the type {dtype}, not plain numbers or text. {advice}")
    if math.prod(shape) > MAX_NUMBERS:
        raise InputError(f"{title} has the shape {shape}. The limit is {MAX_NUMBERS:,} numbers.")
    file.seek(0)
    array = npy.read_array(file, allow_pickle=False)
    if file.read(1):
        raise InputError(f"{title} is followed by more data. Join the parts, and save them once.")
    return array


def _text(label: object) -> str:
    if isinstance(label, bytes):
        return label.decode(errors="backslashreplace")
    return str(int(label) if isinstance(label, float) and label.is_integer() else label)


def _from_table(sheet: Sheet, attribute_columns: Sequence[str], ignored: Sequence[str]) -> Features:
    labels = {}
    for at in map(sheet.position, attribute_columns):
        cells = sheet.filled_column(at, "Every object needs a label.")
        spelling: dict[str, str] = {}
        labels[sheet.header[at]] = [spelling.setdefault(label_key(cell), cell) for cell in cells]
    taken = set(map(sheet.position, [*attribute_columns, *ignored]))
    positions = [at for at in range(len(sheet.header)) if at not in taken]
    names = [sheet.header[at] for at in positions]
    if len(positions) < 2 or len(sheet.rows) < 2:
        raise sheet.header_error("at least two rows and two columns of features are needed.")
    numbered = [name for name in names if NUMBER.fullmatch(name)]
    counting = [str(at) for at in range(len(numbered) + 1)]  # pandas names columns 0, 1, 2, ...
    if 2 * len(numbered) > len(names) and numbered not in (counting[:-1], counting[1:]):
        raise sheet.header_error("this row holds numbers. Put a row of column names above it.")
    rows = _table_numbers(sheet, positions)
    for name, column in zip(names, rows.T, strict=True):
        key, whole = name_key(name), (column == column.round()).all()
        if not name:
            raise _not_a_feature(sheet, name, "has no name, like an index")
        if _LABEL_NAME.fullmatch(key) or (key == "y" and not sheet.has("x")):
            raise _not_a_feature(sheet, name, "is named like a label")
        if whole and ID_NAME.fullmatch(key):
            raise _not_a_feature(sheet, name, "is named like an id")
        if len(column) >= _ROWS_OF_A_COUNTER and (np.diff(np.sort(column)) == 1).all():
            raise _not_a_feature(sheet, name, "numbers the rows")
    return _checked(rows, labels, lambda row: f"{sheet.path}, line {sheet.lines[row]}")


def _table_numbers(sheet: Sheet, positions: list[int]) -> np.ndarray:
    cells = [[row[at] for at in positions] for row in sheet.rows]
    # NumPy is far faster, but would misread the id 12_3, and 1.234 in a file with decimal commas.
    if sheet.delimiter != ";" and not any("_" in "".join(row) for row in cells):
        with suppress(ValueError):
            return np.array(cells, float)
    for at in positions:
        if holds_only_words(sheet, at):
            raise _not_a_feature(sheet, sheet.header[at], "holds text")
    return np.array(read_numbers(sheet, positions))


def _not_a_feature(sheet: Sheet, name: str, cause: str) -> InputError:
    return sheet.header_error(
        f"column '{name}' {cause}, so it is not taken for a feature. If it holds labels, add it to "
        f"`attribute_columns`. To leave it out, give `ignore_columns: ['{name}']`. A .npy file is "
        "read with all of its columns."
    )


def _checked(
    numbers: np.ndarray, labels: dict[str, list[str]], place: Callable[[int], str]
) -> Features:
    with np.errstate(over="ignore", invalid="ignore"):
        rows = np.ascontiguousarray(numbers, np.float32)
        rows += 0  # turns -0.0 into 0.0, so that equal rows have equal digests
    lowest, highest = rows.min(axis=1), rows.max(axis=1)
    for row in np.flatnonzero(~(np.isfinite(lowest) & np.isfinite(highest))).tolist():
        column = np.isfinite(rows[row]).argmin()
        value = numbers[row, column]
        cause = "missing (NaN)" if np.isnan(value) else f"{value}, too large for float32"
        raise InputError(f"{place(row)}: feature {column + 1} of {rows.shape[1]} is {cause}.")
    for row in np.flatnonzero((lowest == 0) & (highest == 0)).tolist():
        raise InputError(f"{place(row)}: every feature is 0, so cosine distance is undefined.")
    attributes, value_labels = np.empty((len(rows), len(labels)), np.int16), []
    for at, (name, cells) in enumerate(labels.items()):
        codes = {value: code for code, value in enumerate(sorted(set(cells), key=natural_order))}
        if missing := [cells.index(value) for value in _MISSING_LABELS & codes.keys()]:
            row = min(missing)
            raise InputError(f"{place(row)}: '{cells[row]}' in '{name}' is a missing label.")
        if len(codes) > _MAX_VALUES:
            row = cells.index(list(codes)[_MAX_VALUES])
            raise InputError(f"{place(row)}: '{name}' has more than {_MAX_VALUES:,} values.")
        attributes[:, at] = [codes[cell] for cell in cells]
        value_labels.append(tuple(codes))
    return Features(rows, attributes, tuple(labels), tuple(value_labels))
