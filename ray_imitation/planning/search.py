"""Successive halving: all of a search's candidates train briefly, and the best third go on."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from pydantic import JsonValue

from ray_imitation.errors import InputError, suggestion
from ray_imitation.planning.imitations import Imitations, Pool
from ray_imitation.planning.listings import Listing, Planned
from ray_imitation.spec.points import describe, varied
from ray_imitation.spec.schema import AnalysisSection
from ray_imitation.spec.studies import Cell, Study
from ray_imitation.store.folder import Store
from ray_imitation.store.plan import PlannedSearch, SearchScore


def rungs(candidates: int, epochs: int) -> list[tuple[int, int]]:
    """How many candidates train, and up to which epoch: 9 to 100, 3 to 300, 1 to 900."""
    counts = [candidates]
    while counts[-1] > 1:
        counts.append(math.ceil(counts[-1] / 3))
    lengths = [max(1, round(epochs / 3**left)) for left in reversed(range(len(counts)))]
    return list(zip(counts, lengths, strict=True))


class Searches:
    def __init__(self, imitations: Imitations, store: Store, analysis: AnalysisSection) -> None:
        self._imitations, self._store, self._analysis = imitations, store, analysis
        # One that diverged has lost. The scheduler forgets failures as it tries them again.
        self._failed: set[str] = set()
        self._values: dict[tuple[str, str, object], float] = {}

    def add(
        self, study: Study, cells: Sequence[Cell], pool: Pool, generation: int, planned: Planned
    ) -> None:
        """One race, between one cell of the study at each of the drawn settings."""
        search = study.written.search
        assert search is not None
        self._check_metric(search.metric, study.name)
        self._failed |= set(self._store.names("failures"))
        whole = [self._imitations.rows(study, cell, pool, generation) for cell in cells]
        settings = {at: _settings(rows[0]) for at, rows in enumerate(whole) if rows}
        drawn = varied(settings.values())
        alive = list({repr(each): at for at, each in settings.items()}.values())
        if not alive:
            return
        absent, scores = self._imitations.absent(study, pool), []
        for rung, (count, epochs) in enumerate(rungs(len(alive), cells[0].epochs)):
            entrants = {}
            for at in alive[:count]:
                rows = self._imitations.rows(
                    study, replace(cells[at], epochs=epochs), pool, generation
                )
                entrants[at] = [replace(row, kept_for_result=rung > 0) for row in rows]
            rows = [row for own in entrants.values() for row in own]
            planned.add(rows, absent)
            if epochs == cells[0].epochs:
                self._imitations.add_probes(cells[0], rows, planned)
            absent = absent or {row.spec.id for row in rows if not self._is_settled(row.spec.id)}
            if not absent:
                means = {at: self._mean(own, search.metric) for at, own in entrants.items()}
                sign = -1 if search.maximize else 1
                alive = sorted(
                    means, key=lambda at: (math.isnan(means[at]), sign * np.nan_to_num(means[at]))
                )
                scores += [
                    SearchScore(
                        settings={key: settings[at].get(key) for key in drawn},
                        epochs=epochs,
                        score=means[at],
                    )
                    for at in alive
                ]
                if math.isnan(means[alive[0]]):
                    raise InputError(
                        f"studies.{study.name}.search: no candidate has a value of {search.metric} "
                        f"after {epochs:,} epochs, so none can be chosen."
                    )
        planned.searches.append(
            PlannedSearch(
                study=study.name,
                setting=_race_name(study, cells[0], drawn),
                metric=search.metric,
                maximize=bool(search.maximize),
                scores=scores,
                finished=not absent,
            )
        )

    def _is_settled(self, trial: str) -> bool:
        return trial in self._failed or self._store.get(trial) is not None

    def _mean(self, rows: Sequence[Listing], metric: str) -> float:
        """Over the candidate's mixtures and seeds; NaN if one of them failed or has no value."""
        return float(np.mean([self._value(row, metric) for row in rows] or math.nan))

    def _value(self, row: Listing, metric: str) -> float:
        from ray_imitation.analysis.results.outcomes import Outcomes

        key = (row.spec.id, metric, row.mixture)
        if key not in self._values and (record := self._store.get(row.spec.id)):
            outcome = Outcomes(self._store, self._analysis).of(record, row.mixture.members)
            self._values[key] = outcome.statistics.get(metric, math.nan) if outcome else math.nan
        return self._values.get(key, math.nan)

    def _check_metric(self, metric: str, study: str) -> None:
        from ray_imitation.analysis.results.statistics import statistics_with

        if metric not in (
            known := [each.name for each in statistics_with(self._analysis.thresholds)]
        ):
            raise InputError(
                f"studies.{study}.search: a trial has no statistic '{metric}'. "
                f"{suggestion(metric, known)}"
            )


def _settings(row: Listing) -> dict[str, JsonValue]:
    overrides = {key: value for key, value in row.columns.items() if key.startswith("imitator_")}
    return {**row.options, **overrides}


def _race_name(study: Study, cell: Cell, drawn: Sequence[str]) -> str:
    options = {key: value for key, value in cell.objective.options.items() if key not in drawn}
    changes = {key: value for key, value in cell.changes.items() if f"imitator_{key}" not in drawn}
    parts = (cell.expert_set.name, cell.role, cell.objective.use, describe(options | changes))
    return ", ".join([*filter(None, parts), f"{cell.epochs:,} epochs"])
