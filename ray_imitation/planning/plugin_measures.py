"""Users' measures of a language, computed once and kept in the store."""

import math
from collections.abc import Callable

import numpy as np

from ray_imitation.game.world import Language, training_objects
from ray_imitation.spec.components import MEASURE, bind
from ray_imitation.spec.grid import Sweep
from ray_imitation.spec.trials import Component, WorldSpec, digest_of
from ray_imitation.store.folder import Store
from ray_imitation.store.records import with_nan, without_nan

Measured = tuple[dict[str, float], dict[str, str]]  # values, and the reason for each that failed


class PluginMeasures:
    def __init__(self, sweep: Sweep, store: Store) -> None:
        self._sweep, self._store = sweep, store
        self._values: dict[str, float] = {}
        self._errors: dict[str, str] = {}
        self._unsaved: list[str] = []

    def of(self, world: WorldSpec, digest: str, language: Callable[[], Language]) -> Measured:
        values, reasons = {}, {}
        for name, measure in self._sweep.measures.items():
            key = digest_of([measure.model_dump(), world.model_dump(), digest])[:32]
            if key not in self._values:
                stored = self._store.read(f"measures/{key}")
                self._values[key] = (
                    with_nan(stored["value"])
                    if stored
                    else self._compute(key, measure, world, language())
                )
            values[name] = self._values[key]
            if key in self._errors:
                reasons[name] = self._errors[key]
        return values, reasons

    def save(self) -> None:
        while self._unsaved:
            key = self._unsaved.pop()
            self._store.write(f"measures/{key}", {"value": without_nan(self._values[key])})

    def _compute(self, key: str, measure: Component, world: WorldSpec, language: Language) -> float:
        function = bind(MEASURE, measure, self._sweep.code)
        arrays = (training_objects(world), language.messages)
        try:
            value = float(function(*(array.astype(np.int64) for array in arrays)))
        except Exception as error:
            self._errors[key] = self._sweep.code.blame(error)
            return math.nan
        self._unsaved.append(key)
        return value
