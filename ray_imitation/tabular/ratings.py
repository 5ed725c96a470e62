"""Ratings files: a row for each rating, or for each rater and item with a column per criterion."""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from ray_imitation.errors import InputError
from ray_imitation.tabular.attributes import label_key
from ray_imitation.tabular.names import NUMBER, first_spellings, listed, name_key
from ray_imitation.tabular.numbers import read_numbers
from ray_imitation.tabular.sheet import Sheet, read_sheet

LABELS = ("rater", "item", "system", "criterion")

_SURVEY_COLUMN = re.compile(r"time ?stamp|start ?date|response ?id|q\d+(_\d+)?|.*\?")
_LAYOUTS = (
    "Two layouts are read: a row for each rating (rater, item, system, criterion, score), and a "
    "row for each rater and item, with a column for each criterion (--criterion-columns)."
)


@dataclass(frozen=True)
class RatingOptions:
    columns: Mapping[str, str]  # the files' names for the LABELS and `score`
    criterion_columns: Sequence[str]
    lowest: int
    highest: int
    encoding: str | None


def read_ratings(
    paths: Sequence[Path], options: RatingOptions, key: Path | None, notices: list[str]
) -> pd.DataFrame:
    """The LABELS and `score` (NaN where empty) of every rating.

    With `key`, each item's system is looked up there.
    """
    systems = _read_key(key, options.encoding, notices) if key else None
    ratings = pd.concat([_read(path, options, systems, notices) for path in paths])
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
            "Keep one of the two, or name the column that tells them apart (--criterion-column)."
        )
    return ratings.reset_index(drop=True)


def _read(
    path: Path, options: RatingOptions, systems: Mapping[str, str] | None, notices: list[str]
) -> pd.DataFrame:
    columns = options.columns
    labels = ["rater", "item", "system"] if systems is None else ["rater", "item"]
    scored = options.criterion_columns or [columns["score"]]
    expected = [*(columns[label] for label in labels), *scored]
    sheet = read_sheet(path, expected, options.encoding, lambda row: _survey_fault(row, columns))
    notices += sheet.notices
    if systems is None and not sheet.has(columns["system"]):
        cause = f"there is no column '{columns['system']}'. Name another with --system-column"
        raise sheet.header_error(f"{cause}, or give the study's key with --key.")
    table = {
        label: sheet.filled_column(sheet.position(columns[label], f"See --{label}-column."))
        for label in labels
    }
    if systems is not None:
        table["system"] = _look_up(sheet, table["item"], systems)
    rows = pd.DataFrame({**table, "path": str(path), "line": sheet.lines})
    criteria = _criteria(sheet, options, notices)
    scores = read_numbers(sheet, list(criteria))
    for line, row in zip(sheet.lines, scores, strict=True):
        if outside := [score for score in row if score < options.lowest or score > options.highest]:
            scale = f"{options.lowest} (--lowest) to {options.highest} (--points)"
            cause = f"the score {outside[0]:g} is outside the scale, {scale}."
            raise sheet.error(line, f"{cause} Leave a missing rating empty.")
    return pd.concat(
        rows.assign(criterion=criterion, score=column)
        for criterion, column in zip(criteria.values(), zip(*scores, strict=True), strict=True)
    )


def _criteria(
    sheet: Sheet, options: RatingOptions, notices: list[str]
) -> dict[int, str | list[str]]:
    """For each column of scores, its criterion, or that of each of its rows."""
    if options.criterion_columns:
        return {at: sheet.header[at] for at in map(sheet.position, options.criterion_columns)}
    columns, named = options.columns, set(map(name_key, options.columns.values()))
    others = [at for at, name in enumerate(sheet.header) if name and name_key(name) not in named]
    numeric = [at for at in others if any(NUMBER.fullmatch(row[at]) for row in sheet.rows)]
    advice = "Name the column of scores with --score-column."
    if numeric:
        flags = " ".join(f"--criterion-columns {shlex.quote(sheet.header[at])}" for at in numeric)
        advice += f" If each criterion has a column, give {flags}"
    at = sheet.position(columns["score"], advice)
    if sheet.has(columns["criterion"]) or columns["criterion"] != "criterion":
        return {at: sheet.filled_column(sheet.position(columns["criterion"]))}
    if others:
        notices.append(
            f"{sheet.path}: all scores count as one criterion, '{sheet.header[at]}'. If one of "
            f"{listed(sheet.header[at] for at in others)} names the criteria, give "
            "--criterion-column; if it holds scores, --criterion-columns."
        )
    return {at: sheet.header[at]}


def _survey_fault(header: list[str], columns: Mapping[str, str]) -> str:
    names = list(map(name_key, header))
    if name_key(columns["item"]) in names or name_key(columns["score"]) in names:
        return ""
    if len(set(names)) < len(names) or any(map(_SURVEY_COLUMN.fullmatch, names)):
        return f"this looks like a survey's export, with a row for each rater. {_LAYOUTS}"
    return f"there is no column '{columns['item']}' (--item-column) in {listed(header)}. {_LAYOUTS}"


def _read_key(path: Path, encoding: str | None, notices: list[str]) -> dict[str, str]:
    sheet = read_sheet(path, ["item", "system"], encoding)
    notices += sheet.notices
    items, systems = (sheet.filled_column(sheet.position(name)) for name in ("item", "system"))
    key: dict[str, str] = {}
    for line, item, system in zip(sheet.lines, items, systems, strict=True):
        if name_key(key.setdefault(_item_key(item), system)) != name_key(system):
            raise sheet.error(line, f"item '{item}' has two systems.")
    return key


def _item_key(item: str) -> str:
    """pandas writes item 1 as 1.0."""
    return name_key(label_key(item))


def _look_up(sheet: Sheet, items: list[str], systems: Mapping[str, str]) -> list[str]:
    for line, item in zip(sheet.lines, items, strict=True):
        if _item_key(item) not in systems:
            raise sheet.error(line, f"item '{item}' is not in the key. Is it this study's key?")
    return [systems[_item_key(item)] for item in items]
