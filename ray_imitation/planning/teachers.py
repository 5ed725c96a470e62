"""Those who can be imitated, and what is known of each: experts, and earlier imitator Senders."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ray_imitation.errors import InputError
from ray_imitation.game.trial_io import Summary
from ray_imitation.game.world import Language, seeded_integers, training_objects
from ray_imitation.metrics.summary import position_entropy
from ray_imitation.planning.expert_sources import Imported, import_experts, language_of
from ray_imitation.spec.components import MEASURE, bind
from ray_imitation.spec.grid import ExpertSet, Sweep
from ray_imitation.spec.trials import Component, ExpertSpec, WorldSpec, digest_of
from ray_imitation.store.folder import Store
from ray_imitation.store.records import with_nan, without_nan

_OF_ANY_LANGUAGE = (
    *("topsim", "posdis", "bosdis", "context_independence"),
    *("symbol_entropy", "distinct_messages", "position_entropy"),
)
_NUMBERS = (
    *_OF_ANY_LANGUAGE,
    *(
        f"{split}_{per}_accuracy"
        for split in ("validation", "generalization", "zero_shot")
        for per in ("object", "attribute")
    ),
    *("held_out_attribute_accuracy", "generalization_size", "zero_shot_size"),
)


@dataclass(frozen=True)
class Teacher:
    name: str
    trial: str
    source: str
    world: WorldSpec
    columns: dict[str, Any] = field(default_factory=dict, compare=False)


class Teachers:
    def __init__(self, sweep: Sweep, store: Store, notices: list[str]) -> None:
        self._sweep, self._store = sweep, store
        self.imported: dict[str, Imported] = {}
        self.specs: dict[str, ExpertSpec] = {}
        self._unsaved_measures: dict[str, dict[str, Any]] = {}
        self._measured: dict[str, dict[str, Any]] = {}
        self._languages: dict[str, Language] = {}
        self._check_measure_names()
        self.experts = {each.name: self._experts(each, notices) for each in sweep.expert_sets}

    def summary(self, teacher: Teacher) -> Summary | None:
        """None until the teacher is trained."""
        if record := self._store.get(teacher.trial):
            return record.summary
        return self.imported[teacher.trial].summary if teacher.trial in self.imported else None

    def is_known(self, teacher: Teacher) -> bool:
        return teacher.trial in self.imported or self._store.get(teacher.trial) is not None

    def language(self, trial: str) -> Language:
        if trial in self.imported:
            return self.imported[trial].language
        if trial not in self._languages and (record := self._store.get(trial)):
            self._languages[trial] = language_of(record)
        return self._languages[trial]

    def import_experts(self, announce: Callable[[str], None]) -> None:
        for trial, expert in self.imported.items():
            if not self._store.get(trial):
                announce(f"Importing expert {expert.name}")
                self._store.commit(trial, "import", expert.files())

    def save_measures(self) -> None:
        while self._unsaved_measures:
            key, result = self._unsaved_measures.popitem()
            self._store.write(f"measures/{key}", result)

    def measures(self, teacher: Teacher) -> tuple[dict[str, float], dict[str, str]]:
        """A known teacher's plug-in measures, and the reason for each that raised an error."""
        values, reasons = {}, {}
        for name, measure in self._sweep.measures.items():
            result = self._measure(measure, teacher)
            values[name] = with_nan(result["value"])
            if "error" in result:
                reasons[name] = result["error"]
        return values, reasons

    def table(self, pool: Sequence[Teacher]) -> pd.DataFrame:
        rows = []
        for teacher in pool:
            summary = self.summary(teacher) or Summary()
            numbers = {name: summary.values[name] for name in _NUMBERS if name in summary.values}
            numbers["position_entropy"] = position_entropy(self.language(teacher.trial).messages)
            rows.append(numbers | {"language": summary.language} | self.measures(teacher)[0])
        return _with_columns(pool, rows)

    def made_up_table(self, pool: Sequence[Teacher]) -> pd.DataFrame:
        """The columns that the real table will have, so that mistakes show before any training."""
        rows = []
        for at, teacher in enumerate(pool):
            measured = teacher.source in ("trained", "results", "shipped")
            names = [*(_NUMBERS if measured else _OF_ANY_LANGUAGE), *self._sweep.measures]
            draws = seeded_integers("made up", at).random_raw(len(names)) / 2.0**64
            rows.append(dict(zip(names, draws, strict=True)) | {"language": teacher.trial})
        return _with_columns(pool, rows)

    def _measure(self, measure: Component, teacher: Teacher) -> dict[str, Any]:
        language = self.language(teacher.trial)
        key = digest_of([measure.model_dump(), teacher.world.model_dump(), language.digest])[:32]
        if key not in self._measured:
            result = self._store.read(f"measures/{key}")
            if result is None:
                function = bind(MEASURE, measure, self._sweep.code)
                arrays = (training_objects(teacher.world), language.messages)
                try:
                    value = float(function(*(array.astype(np.int64) for array in arrays)))
                    result = self._unsaved_measures[key] = {"value": without_nan(value)}
                except Exception as error:
                    result = {"value": math.nan, "error": self._sweep.code.blame(error)}
            self._measured[key] = result
        return self._measured[key]

    def _experts(self, expert_set: ExpertSet, notices: list[str]) -> list[Teacher]:
        found: dict[str, tuple[str, str, dict[str, Any]]] = {}
        for spec in expert_set.expert_specs():
            self.specs[spec.id] = spec
            found[f"e{spec.seed:02}"] = (spec.id, "trained", {"seed": spec.seed})
        for expert in import_experts(expert_set, notices):
            self.imported[expert.spec.id] = expert
            name, copies = expert.name, 1
            while name in found:
                if found[name][0] == expert.spec.id:
                    raise InputError(f"experts.sources: gives the expert '{expert.name}' twice")
                name = f"{expert.name}-{expert.source}{copies if copies > 1 else ''}"
                copies += 1
            found[name] = (expert.spec.id, expert.source, expert.columns)
        suffix = f"@{expert_set.name}" if expert_set.name else ""
        return [
            Teacher(name + suffix, trial, source, expert_set.world, expert_set.axes | columns)
            for name, (trial, source, columns) in found.items()
        ]

    def _check_measure_names(self) -> None:
        taken = {
            *_NUMBERS,
            "expert",
            "population",
            "source",
            "trial",
            "seed",
            "undefined",
            "rank_value",
            "language",
            "noise",
            "unevenness",
        }
        for name in self._sweep.measures.keys() & {*taken, *self._sweep.expert_sets[0].axes}:
            raise InputError(f"measures.{name}: the experts' table has such a column already")


def _with_columns(pool: Sequence[Teacher], rows: list[dict[str, Any]]) -> pd.DataFrame:
    full = [
        {"trial": teacher.trial, "source": teacher.source} | teacher.columns | row
        for teacher, row in zip(pool, rows, strict=True)
    ]
    return pd.DataFrame(full, index=pd.Index([teacher.name for teacher in pool], name="expert"))
