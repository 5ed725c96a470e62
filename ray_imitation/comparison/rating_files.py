"""Ratings files: a row for each rating, or for each rater and item with a column per criterion."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from ray_imitation.comparison.scores import CRITERION
from ray_imitation.errors import InputError
from ray_imitation.metrics.reading import (
    NUMBER,
    Options,
    ReadingError,
    first_spellings,
    listed,
    name_key,
)
from ray_imitation.tabular.columns import ID_NAME, has_word
from ray_imitation.tabular.numbers import holds_only_words, read_numbers
from ray_imitation.tabular.sheet import Sheet, cell_key, read_sheet

LABELS = ("rater", "item", "system", "criterion")
ONLY_SYSTEM = "all"

_PACKET_ITEM = re.compile(r"i[0-9a-f]{4}-\d+")
_SIDE = re.compile(r"[ _.-]?(\d|left|right)$|[ _.-][ab]$|(?<=[a-z])[AB]$|^(left|right|[ab])[ _.-]")
_LAYOUTS = (
    "Two layouts are read: a row for each rating (rater, item, system, criterion, score), and a "
    "row for each rater, item and system, with a column for each criterion. Reshape others first, "
    "such as a survey's export with a row for each rater."
)


@dataclass(frozen=True)
class RatingOptions:
    columns: Mapping[str, Sequence[str]]  # the names that the user gave for LABELS and `score`
    lowest: int
    highest: int
    encoding: str | None


def read_ratings(
    paths: Sequence[Path], options: RatingOptions, key: Path | None, notices: list[str]
) -> pd.DataFrame:
    """The LABELS and `score` (NaN where empty) of every rating. `key` gives each item's system."""
    systems = _read_key(key, options.encoding, notices) if key else None
    ratings = pd.concat(_read(path, options, systems, len(paths), notices) for path in paths)
    ratings = ratings.reset_index(drop=True)
    for label in LABELS:
        ratings[label] = first_spellings(ratings[label].tolist(), cell_key)
    rated = ratings.dropna(subset="score")
    if rated.empty:
        raise InputError(f"{paths[0]}: no row has a score.")
    repeated = rated[rated.duplicated(list(LABELS)) & (rated.rater != "") & (rated["item"] != "")]
    if not repeated.empty:
        again = repeated.iloc[0]
        first = rated[(rated[list(LABELS)] == again[list(LABELS)]).all(axis=1)].iloc[0]
        raise InputError(
            f"{again.path}, line {again.line}: '{again.rater}' has already rated item "
            f"'{again['item']}' on '{again.criterion}' ({first.path}, line {first.line}). Keep one "
            "of the two, or name the column that tells them apart with --system-column, "
            "--criterion-column or --item-column."
        )
    return ratings


def _read(
    path: Path,
    options: RatingOptions,
    systems: Mapping[str, str] | None,
    files: int,
    notices: list[str],
) -> pd.DataFrame:
    given = options.columns
    try:
        sheet = read_sheet(path, given["score"] or ["score"], options.encoding)
    except ReadingError as error:
        raise InputError(f"{error} {_LAYOUTS}") from None
    notices += sheet.notices
    found = {
        label: sheet.positions(names or [label] * sheet.has(label), f"{label}_column")
        for label, names in given.items()
        if label != "system" or systems is None
    }
    taken = {at for positions in found.values() for at in positions}
    others = [at for at, name in enumerate(sheet.header) if name and at not in taken]
    _check_layout(sheet, found, others, one_system=list(given["system"]) == [""])
    table = {label: sheet.labels(found.get(label, [])) for label in LABELS}
    if systems is not None:
        table["system"] = _look_up(sheet, table["item"], systems)
    elif not found["system"]:
        if not given["system"]:
            _check_one_system(sheet, table, others, files)
        table["system"] = [ONLY_SYSTEM] * len(sheet.rows)
    if not (found["criterion"] or given["criterion"] or len(found["score"]) > 1):
        _check_one_criterion(sheet, table, others)
    rows = pd.DataFrame({**table, "path": str(path), "line": sheet.lines})
    scores = read_numbers(sheet, found["score"])
    for line, row in zip(sheet.lines, scores, strict=True):
        if outside := [score for score in row if score < options.lowest or score > options.highest]:
            scale = f"{options.lowest} (--lowest) to {options.highest} (--points)"
            cause = f"the score {outside[0]:g} is outside the scale, {scale}."
            raise sheet.error(line, f"{cause} Leave a missing rating empty.")
    frames = []
    for at, column in zip(found["score"], zip(*scores, strict=True), strict=True):
        suffix = f"/{sheet.header[at]}" if len(found["score"]) > 1 else ""
        criterion = rows.criterion + suffix if found["criterion"] else sheet.header[at]
        frames.append(rows.assign(criterion=criterion, score=column))
    return pd.concat(frames)


def _check_layout(
    sheet: Sheet, found: Mapping[str, list[int]], others: list[int], one_system: bool
) -> None:
    families = defaultdict(list)
    for at, name in enumerate(sheet.header):
        families[_SIDE.sub("", name)].append(at)
    sides = [family for family in families.values() if len(family) > 1]
    named = [family for family in sides if all(holds_only_words(sheet, at) for at in family)]
    system = set(found.get("system", [-1]))
    if len(named) < len(sides) and not one_system:
        for family in (family for family in named if system <= set(family)):
            names = listed(sheet.header[at] for at in family)
            cause = f"each row has several systems side by side ({names}), which is not read."
            raise sheet.header_error(f"{cause} {_LAYOUTS}")
    if found["score"]:
        return
    cause = f"there is no column 'score' among {listed(sheet.header)}. {_LAYOUTS}"
    numeric = [sheet.header[at] for at in others if any(map(NUMBER.fullmatch, sheet.column(at)))]
    numeric = [name for name in numeric if not ID_NAME.fullmatch(name_key(name))]
    readings: dict[str, Options] = {f"'{n}' holds the scores": {"score_column": n} for n in numeric}
    if len(numeric) > 1:
        readings["each of them is a criterion"] = {"criterion_columns": numeric}
    raise sheet.header_error(cause, readings)


def _check_one_system(
    sheet: Sheet, table: Mapping[str, list[str]], others: list[int], files: int
) -> None:
    if _PACKET_ITEM.fullmatch(table["item"][0]):
        raise sheet.header_error("these answers need their study's key. Give it with --key.")
    if (candidates := _grouping(sheet, table, others)) or files > 1:
        raise _ask(sheet, "system", candidates)


def _check_one_criterion(sheet: Sheet, table: Mapping[str, list[str]], others: list[int]) -> None:
    # With raters and items, a second criterion would show as an item that is rated twice.
    ratings = list(zip(table["rater"], table["item"], table["system"], strict=True))
    repeats = not (table["rater"][0] and table["item"][0]) and len(set(ratings)) < len(ratings)
    words = [at for at in others if holds_only_words(sheet, at)]
    if candidates := [
        at
        for at in words
        if (has_word(sheet.header[at], CRITERION) and len(set(sheet.column(at))) > 1)
        or (repeats and at in _grouping(sheet, table, words))
    ]:
        raise _ask(sheet, "criterion", candidates)


def _grouping(sheet: Sheet, table: Mapping[str, list[str]], positions: list[int]) -> list[int]:
    """The columns that put the rows into a few groups, and do not just describe the raters."""
    raters = set(table["rater"])
    return [
        at
        for at in positions
        if all(cells := sheet.column(at))
        and 1 < len(set(cells)) <= max(len(cells) / 2, 2)
        and (
            len(set(zip(table["rater"], cells, strict=True))) > len(raters)
            or has_word(sheet.header[at], "model method condition")
        )
    ]


def _ask(sheet: Sheet, label: str, candidates: list[int]) -> InputError:
    option, names = f"{label}_column", [sheet.header[at] for at in candidates]
    readings: dict[str, Options] = {f"'{name}' names the {label}": {option: name} for name in names}
    readings[f"there is only one {label}"] = {option: ""}
    cause = f"there is no column '{label}' among {listed(sheet.header)}."
    return sheet.header_error(cause, readings)


def _read_key(path: Path, encoding: str | None, notices: list[str]) -> dict[str, str]:
    sheet = read_sheet(path, ["item", "system"], encoding)
    notices += sheet.notices
    items, systems = (sheet.filled_column(sheet.position(name)) for name in ("item", "system"))
    key: dict[str, str] = {}
    for line, item, system in zip(sheet.lines, items, systems, strict=True):
        if name_key(key.setdefault(cell_key(item), system)) != name_key(system):
            raise sheet.error(line, f"item '{item}' has two systems.")
    return key


def _look_up(sheet: Sheet, items: list[str], systems: Mapping[str, str]) -> list[str]:
    for line, item in zip(sheet.lines, items, strict=True):
        if cell_key(item) not in systems:
            raise sheet.error(line, f"item '{item}' is not in the key. Is it this study's key?")
    return [systems[cell_key(item)] for item in items]
