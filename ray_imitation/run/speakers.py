"""Those who can be imitated, and what is known of each: experts, and earlier imitator Senders."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ray_imitation.analysis.results import EXPERT_COLUMNS
from ray_imitation.errors import InputError
from ray_imitation.game.world import Language, seeded_integers, training_objects
from ray_imitation.run.sources import Imported, import_experts, language_of
from ray_imitation.spec.components import MEASURE, bind
from ray_imitation.spec.grid import Population, Sweep
from ray_imitation.spec.trials import Component, ExpertSpec, WorldSpec, digest_of
from ray_imitation.store.folder import Store
from ray_imitation.store.records import with_nan, without_nan

_NUMBERS = EXPERT_COLUMNS[EXPERT_COLUMNS.index("topsim") : EXPERT_COLUMNS.index("undefined")]
_OF_ANY_LANGUAGE = _NUMBERS[: _NUMBERS.index("validation_object_accuracy")]


@dataclass(frozen=True)
class Speaker:
    name: str
    trial: str
    source: str
    world: WorldSpec
    columns: dict[str, Any] = field(default_factory=dict, compare=False)


class Speakers:
    def __init__(self, sweep: Sweep, store: Store, notices: list[str]) -> None:
        self._sweep, self._store = sweep, store
        self.imported: dict[str, Imported] = {}
        self.specs: dict[str, ExpertSpec] = {}
        self.unsaved_measures: dict[str, dict[str, Any]] = {}
        self._measured: dict[str, dict[str, Any]] = {}
        self._languages: dict[str, Language] = {}
        self._check_measure_names()
        self.experts = {each.name: self._experts(each, notices) for each in sweep.populations}

    def summary(self, speaker: Speaker) -> dict[str, Any] | None:
        """None until the speaker is trained."""
        if record := self._store.get(speaker.trial):
            return record.summary
        return self.imported[speaker.trial].summary if speaker.trial in self.imported else None

    def is_known(self, speaker: Speaker) -> bool:
        return speaker.trial in self.imported or self._store.get(speaker.trial) is not None

    def language(self, trial: str) -> Language:
        if trial in self.imported:
            return self.imported[trial].language
        if trial not in self._languages and (record := self._store.get(trial)):
            self._languages[trial] = language_of(record)
        return self._languages[trial]

    def measures(self, speaker: Speaker) -> tuple[dict[str, float], dict[str, str]]:
        """A known speaker's plug-in measures, and the reason for each that raised an error."""
        values, reasons = {}, {}
        for name, measure in self._sweep.measures.items():
            result = self._measure(measure, speaker)
            values[name] = with_nan(result["value"])
            if "error" in result:
                reasons[name] = result["error"]
        return values, reasons

    def table(self, pool: Sequence[Speaker]) -> pd.DataFrame:
        rows = []
        for speaker in pool:
            summary = self.summary(speaker) or {}
            numbers = {name: summary[name] for name in (*_NUMBERS, "language") if name in summary}
            rows.append(numbers | self.measures(speaker)[0])
        return _with_columns(pool, rows)

    def made_up_table(self, pool: Sequence[Speaker]) -> pd.DataFrame:
        """The columns that the real table will have, so that mistakes show before any training."""
        rows = []
        for at, speaker in enumerate(pool):
            measured = speaker.source in ("trained", "results", "shipped")
            names = [*(_NUMBERS if measured else _OF_ANY_LANGUAGE), *self._sweep.measures]
            draws = seeded_integers("made up", at).random_raw(len(names)) / 2.0**64
            rows.append(dict(zip(names, draws, strict=True)) | {"language": speaker.trial})
        return _with_columns(pool, rows)

    def _measure(self, measure: Component, speaker: Speaker) -> dict[str, Any]:
        language = self.language(speaker.trial)
        key = digest_of([measure.model_dump(), speaker.world.model_dump(), language.digest])[:32]
        if key not in self._measured:
            result = self._store.read(f"measures/{key}")
            if result is None:
                function = bind(MEASURE, measure, self._sweep.code)
                arrays = (training_objects(speaker.world), language.messages)
                try:
                    value = float(function(*(array.astype(np.int64) for array in arrays)))
                    result = self.unsaved_measures[key] = {"value": without_nan(value)}
                except Exception as error:
                    result = {"value": math.nan, "error": self._sweep.code.blame(error)}
            self._measured[key] = result
        return self._measured[key]

    def _experts(self, population: Population, notices: list[str]) -> list[Speaker]:
        found: dict[str, tuple[str, str, dict[str, Any]]] = {}
        for spec in population.expert_specs():
            self.specs[spec.id] = spec
            found[f"e{spec.seed:02}"] = (spec.id, "trained", {"seed": spec.seed})
        for expert in import_experts(population, notices):
            self.imported[expert.id] = expert
            name, copies = expert.name, 1
            while name in found:
                if found[name][0] == expert.id:
                    raise InputError(f"experts.sources: gives the expert '{expert.name}' twice")
                name = f"{expert.name}-{expert.source}{copies if copies > 1 else ''}"
                copies += 1
            found[name] = (expert.id, expert.source, expert.columns)
        suffix = f"@{population.name}" if population.name else ""
        return [
            Speaker(name + suffix, trial, source, population.world, population.axes | columns)
            for name, (trial, source, columns) in found.items()
        ]

    def _check_measure_names(self) -> None:
        taken = {*EXPERT_COLUMNS, "rank_value", "language", "noise", "unevenness"}
        for name in self._sweep.measures.keys() & {*taken, *self._sweep.populations[0].axes}:
            raise InputError(f"measures.{name}: the experts' table has such a column already")


def _with_columns(pool: Sequence[Speaker], rows: list[dict[str, Any]]) -> pd.DataFrame:
    full = [
        {"trial": speaker.trial, "source": speaker.source} | speaker.columns | row
        for speaker, row in zip(pool, rows, strict=True)
    ]
    return pd.DataFrame(full, index=pd.Index([speaker.name for speaker in pool], name="expert"))
