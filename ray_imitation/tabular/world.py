"""Language files as a sweep reads them: for the languages in them, and for their world."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ray_imitation.errors import InputError
from ray_imitation.metrics.messages import natural_order, symbol_sequences
from ray_imitation.metrics.strings import BadMessage
from ray_imitation.tabular.attributes import label_key
from ray_imitation.tabular.language import LanguageOptions, LanguageTable, located, read_languages

_FLAG = re.compile(
    r"(?<![^\s(])--(attributes|symbols|(?:symbol|attribute)-separator|message-column|where|by"
    r"|encoding|eos|pad)\b"
)


@dataclass(frozen=True)
class FileWorld:
    attributes: tuple[str, ...]
    labels: tuple[tuple[str, ...], ...]  # each attribute's, in the order of their codes
    objects: tuple[tuple[int, ...], ...]  # distinct and sorted, in codes from 0
    notices: tuple[str, ...]


def read_world(path: str | Path, **options: Any) -> FileWorld:
    """The objects of all the file's languages. `options` are those of `read_for_sweep`."""
    first, *others = tables = read_for_sweep(Path(path), **options)
    for other in others:
        if other.attributes != first.attributes:
            cause = f"{other.title} has other attributes than {first.title}."
            raise InputError(f"{cause} Name them with `attribute_columns`.")
    meanings = dict.fromkeys(meaning for table in tables for meaning in table.meanings)
    labels, columns = [], []
    for cells in zip(*meanings, strict=True):
        spelling = {label_key(label): label for label in reversed(dict.fromkeys(cells))}
        codes = {key: code for code, key in enumerate(sorted(spelling, key=natural_order))}
        labels.append(tuple(spelling[key] for key in codes))
        columns.append([codes[label_key(cell)] for cell in cells])
    objects = tuple(sorted(set(zip(*columns, strict=True))))
    notices = tuple(dict.fromkeys(notice for table in tables for notice in table.notices))
    return FileWorld(first.attributes, tuple(labels), objects, notices)


def read_for_sweep(
    path: Path, eos: str | None = None, pad: str | None = None, **options: Any
) -> list[LanguageTable]:
    """Messages come without `eos` and `pad`. Advice names a sweep's keys, not `score`'s flags."""
    try:
        tables = read_languages(path, LanguageOptions(**options))
    except InputError as error:
        raise InputError(_with_keys(str(error))) from None
    return [
        replace(without_marks(table, eos, pad), notices=tuple(map(_with_keys, table.notices)))
        for table in tables
    ]


def without_marks(table: LanguageTable, eos: str | None, pad: str | None) -> LanguageTable:
    if eos is None and pad is None:
        return table
    try:
        messages = symbol_sequences(list(table.messages), eos, pad)
    except BadMessage as error:
        raise located(error, table.path, table.lines) from None
    return replace(table, messages=[tuple(map(str, message)) for message in messages])


def _with_keys(text: str) -> str:
    def key(flag: re.Match[str]) -> str:
        return f"`{'attribute_columns' if flag[1] == 'attributes' else flag[1].replace('-', '_')}`"

    return _FLAG.sub(key, text)
