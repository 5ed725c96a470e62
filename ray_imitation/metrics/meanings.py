"""Meanings as a table of attribute codes."""

import warnings
from collections.abc import Hashable, Sequence

import numpy as np

from ray_imitation.errors import InputError
from ray_imitation.metrics.rows import Codes, Rows, flat_rows, is_integer_table, labels_of
from ray_imitation.metrics.strings import DoubtfulInputWarning, joined_attributes, printed_lists

_BITS: dict[Hashable, int] = {0: 0, "0": 0, "0.": 0, "0.0": 0, "False": 0, "FALSE": 0, "false": 0}
_BITS |= {1: 1, "1": 1, "1.": 1, "1.0": 1, "True": 1, "TRUE": 1, "true": 1}


def encode_meanings(rows: Rows) -> Codes:
    """Objects × attributes, each attribute coded from 0. One-hot blocks become attributes."""
    if len(rows) == 0:
        return np.zeros((0, 1), dtype=np.intp)
    rows = flat_rows(rows, "meanings")
    if len(labels_of(rows[0], "meanings", 0)) == 0:
        raise InputError("meanings[0] has no attribute.")
    table = np.asarray(rows) if is_integer_table(rows) else _coded_labels(rows)
    columns = attribute_columns(table)
    return np.stack([np.unique(column, return_inverse=True)[1] for column in columns], axis=1)


def _coded_labels(rows: Rows) -> Codes:
    labelled = [labels_of(row, "meanings", index) for index, row in enumerate(rows)]
    for index, row in enumerate(labelled):
        if len(row) != len(labelled[0]):
            raise InputError(
                f"meanings[{index}] has {len(row)} attributes, but meanings[0] has "
                f"{len(labelled[0])}. Every object needs a value for every attribute."
            )
    columns = [each for column in zip(*labelled, strict=True) for each in _unpacked(column)]
    return np.array([_coded_column(column, index) for index, column in enumerate(columns)]).T


def _unpacked(column: Sequence[Hashable]) -> list[Sequence[Hashable]]:
    """A column of printed lists, as pandas reads them from a file, is several attributes."""
    texts = [label.strip() for label in column if isinstance(label, str)]
    if len(texts) < len(column):
        return [column]
    if lists := printed_lists(texts):
        if len(set(map(len, lists))) > 1 or not lists[0]:
            raise InputError("The meanings are printed lists, but not of one value per attribute.")
        return list(zip(*lists, strict=True))
    if mark := joined_attributes(texts):
        advice = f"If it is several attributes, split each at {mark!r}."
        warnings.warn(
            f"The meaning {texts[0]!r} counts as one value. {advice}",
            DoubtfulInputWarning,
            stacklevel=2,
        )
    return [column]


def _coded_column(column: Sequence[Hashable], index: int) -> list[int]:
    labels = dict.fromkeys(column)
    if all(label in _BITS for label in labels) and len(labels) <= 2:
        bits = {label: _BITS[label] for label in labels}
        if len(set(bits.values())) == len(labels):
            return [bits[label] for label in column]
    fractions = [label for label in labels if isinstance(label, float)]
    if fractions and 2 * len(labels) > len(column):
        raise InputError(
            f"Attribute {index} of the meanings looks continuous ({fractions[0]!r}, ...), but "
            "attributes are compared as categories. Bin it, or give topsim a meaning_distance."
        )
    # From 2, so that two arbitrary labels are never taken for the bits of a one-hot.
    codes = {label: code for code, label in enumerate(labels, start=2)}
    return [codes[label] for label in column]


def attribute_columns(table: Codes) -> list[Codes]:
    """Each one-hot block as the index of its 1, and every other column as it is."""
    columns, start = [], 0
    only_blocks, wide_block = True, False
    while start < table.shape[1]:
        if width := _block_width(table[:, start:]):
            columns.append(table[:, start : start + width].argmax(axis=1))
            wide_block |= len(np.unique(columns[-1])) > 2
        else:
            columns.append(table[:, start])
            only_blocks = False
        start += width or 1
    # Among other columns, two yes-or-no attributes may be opposite by chance.
    return columns if only_blocks or wide_block else list(table.T)


def _block_width(table: Codes) -> int:
    """The most leading columns that hold one 1 in every row and otherwise 0; 0 if none do."""
    ones = np.zeros(len(table), dtype=bool)
    width = 0
    for column in table.T:
        if column.min() < 0 or column.max() > 1 or (ones & (column == 1)).any():
            break
        ones |= column == 1
        width += 1
    return width if ones.all() else 0
