"""Columns of text that describe the objects, turned into attributes."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ray_imitation.errors import suggestion
from ray_imitation.metrics.codes import Codes
from ray_imitation.metrics.reading import (
    MISSING,
    NUMBER,
    Options,
    Reading,
    ReadingError,
    first_spellings,
    label_key,
    listed,
    name_key,
    printed_list,
)

VECTOR_DISTANCES = ("euclidean", "cosine")
_SMALL = 20  # whole numbers up to this size are categories
_MOST_CODES = 100
_BITS = {"0": 0, "false": 0, "1": 1, "true": 1}

Columns = Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class Meanings:
    labels: dict[str, list[str]]  # for each attribute, the value of each object
    quantities: dict[str, list[float]]  # the columns that are to be compared as numbers

    def only(self, rows: Sequence[int]) -> "Meanings":
        return Meanings(
            {name: [column[at] for at in rows] for name, column in self.labels.items()},
            {name: [column[at] for at in rows] for name, column in self.quantities.items()},
        )

    def continuous(self) -> list[str]:
        """The quantities whose values mostly occur once, and so cannot serve as categories."""
        return [name for name, each in self.quantities.items() if 2 * len(set(each)) > len(each)]

    def codes(self) -> Codes:
        """Objects × attributes, each attribute coded from 0."""
        return np.array([np.unique(c, return_inverse=True)[1] for c in self.labels.values()]).T


def lacks_object(cells: Sequence[str], reading: Reading) -> bool:
    """Whether a row is to be left out: it describes no object, or a value is named as missing."""
    return MISSING.issuperset(cells) or not set(cells).isdisjoint(reading.missing or ())


def read_meanings(columns: Columns, reading: Reading) -> Meanings:
    """A column of lists gives several attributes, and a block of one-hot columns gives one."""
    parts = {name: split_column(name, cells, reading) for name, cells in columns.items()}
    known = dict.fromkeys([*columns, *(name for each in parts.values() for name in each)])
    for name in (*reading.categorical, *reading.numeric):
        if name_key(name) not in map(name_key, known):
            raise ReadingError(f"there is no attribute '{name}'. {suggestion(name, known)}")
    if reading.attribute_separator and len(known) == len(columns):
        raise ReadingError(f"no attribute has the separator '{reading.attribute_separator}'.")
    labels, quantities, doubtful = {}, {}, []
    for column, attributes in parts.items():
        for name, cells in attributes.items():
            labels[name] = first_spellings(cells, label_key)
            vector = reading.meaning_distance in VECTOR_DISTANCES
            if vector or _is_named(reading.numeric, column, name):
                quantities[name] = [_number(name, cell, row) for row, cell in enumerate(cells)]
            elif not _is_named(reading.categorical, column, name):
                _check_categories(name, labels[name], reading, was_split=name != column)
                if may_be_quantity(name, labels[name], was_split=name != column):
                    doubtful.append(name)
    if doubtful and not reading.meaning_distance:
        raise _quantity_error(doubtful, labels, reading)
    named = [*reading.categorical, *reading.numeric]
    return Meanings(_without_one_hots(labels, named), quantities)


def split_column(name: str, cells: Sequence[str], reading: Reading) -> dict[str, Sequence[str]]:
    """Printed lists, and cells with the attribute separator, hold one value for each attribute."""
    values = {cell: printed_list(cell) for cell in set(cells)}
    if None in values.values():
        mark = reading.attribute_separator
        if not mark or _is_named(reading.categorical, name) or not any(mark in c for c in values):
            return {name: cells}
        values = {cell: tuple(map(str.strip, cell.split(mark.strip() or None))) for cell in values}
    objects = [values[cell] or () for cell in cells]
    for row, each in enumerate(objects):
        if len(each) != len(objects[0]) or not each or "" in each:
            cause = f"'{cells[row]}' in column '{name}' does not hold one value for each attribute"
            raise ReadingError(f"{cause}, as '{cells[0]}' does.", row=row)
    return {f"{name}_{at}": each for at, each in enumerate(zip(*objects, strict=True), start=1)}


def may_be_quantity(name: str, labels: Sequence[str], was_split: bool = False) -> bool:
    values = set(map(label_key, set(labels)))
    if len(values) < 3 or not all(map(NUMBER.fullmatch, values)):
        return False
    if not all(value.removeprefix("-").isdecimal() for value in values):
        return not was_split or len(values) > min(_SMALL, len(labels) / 2)
    # In numbered columns (a0, a1, ...), numbers with few gaps are the codes of many categories.
    limit = max(_SMALL, min(4 * len(values), _MOST_CODES) if name[-1].isdecimal() else 0)
    own = was_split or name.startswith("attribute_")
    return not own and any(abs(int(value)) > limit for value in values)


def _is_named(named: Sequence[str], *names: str) -> bool:
    return not set(map(name_key, named)).isdisjoint(map(name_key, names))


def _number(name: str, cell: str, row: int) -> float:
    text = str(_BITS.get(cell.lower(), cell))
    if not NUMBER.fullmatch(text) or "," in text or text.count(".") > 1:
        cause = f"'{cell}' in column '{name}' is not a number."
        raise ReadingError(cause, {"its rows are to be left out": {"missing": [cell]}}, row)
    return float(text.replace("−", "-"))


def _quantity_error(names: list[str], labels: Columns, reading: Reading) -> ReadingError:
    readings: dict[str, Options] = {}
    if all(NUMBER.fullmatch(label) for column in labels.values() for label in set(column)):
        readings["the objects are points in a space"] = {"meaning_distance": "euclidean"}
    readings["they are quantities"] = {"numeric": [*reading.numeric, *names]}
    readings["they are categories"] = {"categorical": [*reading.categorical, *names]}
    cause = f"the numbers in {listed(names)} may be quantities or the names of categories."
    return ReadingError(cause, readings)


def _check_categories(name: str, labels: list[str], reading: Reading, was_split: bool) -> None:
    as_written: dict[str, Options] = {
        "it is one value": {"categorical": [*reading.categorical, name]}
    }
    values = dict.fromkeys(labels)
    words = [label for label in labels if not NUMBER.fullmatch(label)]
    for word in dict.fromkeys(words):
        # A rare word among numbers, or "red." beside "red", is likely a slip.
        twin = word.rstrip(".,;:")
        if word in MISSING or 4 * len(words) < len(labels) or (twin != word and twin in values):
            cause = f"'{word}' in column '{name}' may be a value, or be missing or mistyped."
            leave_out: Options = {"missing": [*(reading.missing or ()), word]}
            readings = {"its rows are to be left out": leave_out} | as_written
            raise ReadingError(cause, readings, labels.index(word))
    for mark in () if was_split or not words else ";,|+/:_- ":
        rows = [label.split(mark) for label in values]
        longest = max(rows, key=len)
        row = labels.index(mark.join(longest))
        cause = f"'{labels[row]}' in column '{name}' may be one value or several attributes."
        if len(set(map(len, rows))) == 1:
            if sum(1 < len(set(part)) < len(rows) for part in zip(*rows, strict=True)) > 1:
                split: dict[str, Options] = {"it is several": {"attribute_separator": mark}}
                raise ReadingError(cause, split | as_written, row)
        elif mark in ";,|+" and max(Counter(p for each in rows for p in each).values()) > 1:
            advice = "If it is several, give each attribute a column, with a value in every row."
            raise ReadingError(f"{cause} {advice}", as_written, row)


def _without_one_hots(labels: dict[str, list[str]], named: list[str]) -> dict[str, list[str]]:
    """A block's values are the names of its columns. The `named` columns stay as they are."""
    names, merged = list(labels), dict[str, list[str]]()
    bits = {label: _BITS.get(label_key(label), 2) for label in set().union(*labels.values())}
    table = np.array([[bits[label] for label in column] for column in labels.values()]).T
    table[:, [_is_named(named, name) for name in names]] = 2
    for block in one_hot_blocks(table):
        first, last = names[block[0]], names[block[-1]]
        hot = [names[block[at]] for at in table[:, block].argmax(axis=1)]
        merged |= {f"{first}..{last}": hot} if len(block) > 1 else {first: labels[first]}
    return merged


def one_hot_blocks(table: Codes) -> list[range]:
    """Adjacent columns with exactly one 1 in every row form a block; any other stands alone."""
    blocks, start, only_blocks, wide_block = [], 0, True, False
    while start < table.shape[1]:
        ones, end = np.zeros(len(table), dtype=int), start
        while end < table.shape[1] and np.isin([table[:, end], ones + table[:, end]], (0, 1)).all():
            ones, end = ones + table[:, end], end + 1
        blocks.append(range(start, end if end > start and ones.all() else start + 1))
        only_blocks &= bool(ones.all())
        wide_block |= table[:, blocks[-1]].any(axis=0).sum() > 2
        start = blocks[-1].stop
    # Among other columns, two yes-or-no attributes may be opposite by chance.
    return blocks if only_blocks or wide_block else [range(at, at + 1) for at in range(start)]
