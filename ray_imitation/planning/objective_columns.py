"""An objective as columns of a table."""

from collections import defaultdict

from pydantic import JsonValue

from ray_imitation.spec.components import OBJECTIVE, options_of
from ray_imitation.spec.grid import Sweep
from ray_imitation.spec.points import describe
from ray_imitation.spec.trials import Component, Scalar


class ObjectiveColumns:
    def __init__(self, sweep: Sweep) -> None:
        self._code = sweep.code
        # A reader knows the built-in defaults, but not a plug-in's where the sweep varies it.
        self._always_shown: dict[str, set[str]] = defaultdict(set)
        for objective in sweep.objectives:
            if objective.source:
                self._always_shown[objective.use].update(objective.options)

    def of(self, objective: Component) -> tuple[dict[str, Scalar], dict[str, JsonValue]]:
        """The columns, and every option's value."""
        options = options_of(OBJECTIVE, objective, self._code)
        shown = {*objective.options, *self._always_shown[objective.use]}
        columns: dict[str, Scalar] = {"objective": objective.use, "entropy_coeff": None}
        if isinstance(coefficient := options.get("entropy_coeff"), int | float):
            columns["entropy_coeff"] = float(coefficient)
            shown.discard("entropy_coeff")
        columns["objective_options"] = describe({name: options[name] for name in sorted(shown)})
        return columns, options
