"""Ratings files: one row per rating."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from ray_imitation.errors import InputError
from ray_imitation.tabular.names import first_spellings, name_key
from ray_imitation.tabular.numbers import read_numbers
from ray_imitation.tabular.sheet import Sheet, read_sheet

LABELS = ("rater", "item", "system", "criterion")


def read_ratings(
    paths: Sequence[Path], columns: Mapping[str, str], points: int, key: Path | None = None
) -> pd.DataFrame:
    """The LABELS and `score` (NaN where empty) of every row. `columns` gives the files' names.

    With `key`, each item's system is looked up there.
    """
    systems = _read_key(key) if key else None
    ratings = pd.concat([_read(path, columns, points, systems) for path in paths])
    for label in LABELS:
        ratings[label] = first_spellings(ratings[label])
    rated = ratings.dropna(subset="score")
    if rated.empty:
        raise InputError(f"{paths[0]}: no row has a score.")
    repeated = rated[rated.duplicated(list(LABELS))]
    if not repeated.empty:
        again = repeated.iloc[0]
        first = rated[(rated[list(LABELS)] == again[list(LABELS)]).all(axis=1)].iloc[0]
        raise InputError(
            f"{again.path}, line {again.line}: '{again.rater}' has already rated item "
            f"'{again['item']}' on '{again.criterion}' ({first.path}, line {first.line}). "
            "Keep one of the two."
        )
    return ratings.reset_index(drop=True)


def _read(
    path: Path, columns: Mapping[str, str], points: int, systems: Mapping[str, str] | None
) -> pd.DataFrame:
    labels = [label for label in LABELS if label != "system" or systems is None]
    sheet = read_sheet(path, [columns[name] for name in (*labels, "score")])
    if systems is None and name_key(columns["system"]) not in map(name_key, sheet.header):
        cause = f"there is no column '{columns['system']}'. Name another with --system-column"
        raise sheet.header_error(f"{cause}, or give the study's key with --key.")
    table = {label: sheet.filled_column(sheet.position(columns[label])) for label in labels}
    if systems is not None:
        table["system"] = _look_up(sheet, table["item"], systems)
    scores = [score for (score,) in read_numbers(sheet, [sheet.position(columns["score"])])]
    for line, score in zip(sheet.lines, scores, strict=True):
        if score < 1 or score > points:
            cause = f"the score {score:g} is outside the scale, 1 to {points} (--points)."
            raise sheet.error(line, f"{cause} Leave a missing rating empty.")
    return pd.DataFrame({**table, "score": scores, "path": str(path), "line": sheet.lines})


def _read_key(path: Path) -> dict[str, str]:
    sheet = read_sheet(path, ["item", "system"])
    items, systems = (sheet.filled_column(sheet.position(name)) for name in ("item", "system"))
    key: dict[str, str] = {}
    for line, item, system in zip(sheet.lines, items, systems, strict=True):
        if name_key(key.setdefault(name_key(item), system)) != name_key(system):
            raise sheet.error(line, f"item '{item}' has two systems.")
    return key


def _look_up(sheet: Sheet, items: list[str], systems: Mapping[str, str]) -> list[str]:
    for line, item in zip(sheet.lines, items, strict=True):
        if name_key(item) not in systems:
            raise sheet.error(line, f"item '{item}' is not in the key. Is it this study's key?")
    return [systems[name_key(item)] for item in items]
