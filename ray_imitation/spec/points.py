"""A point of the grid: one value for each setting, and the names that settings have in tables."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ray_imitation.spec import limits
from ray_imitation.spec.components import AGENT, expand
from ray_imitation.spec.plugin_code import PluginCode
from ray_imitation.spec.schema import WorldFile
from ray_imitation.spec.sections import Section
from ray_imitation.spec.trials import AgentSpec, Component, Role, Scalar, TrainingSpec

SettingKey = tuple[str, str]  # section and key
Point = dict[SettingKey, Any]

# Column names for the settings whose own name would be ambiguous in a table.
_COLUMNS = {
    ("world", "seed"): "world_seed",
    ("world", "from_file"): "world_file",
    ("agents", "use"): "agent",
    ("experts", "epochs"): "expert_epochs",
    ("experts", "entropy_coeff"): "expert_entropy_coeff",
}


def points_of(
    name: str, sections: Sequence[Section], code: PluginCode, where: str = ""
) -> list[Point]:
    """Each mapping's own grid. A study's section (one with `where`) gives only the keys it sets."""
    points: list[Point] = []
    for section in sections:
        keys = [k for k in type(section).model_fields if not where or k in section.model_fields_set]
        axes = {(name, key): getattr(section, key) for key in keys}
        if (name, "use") in axes:
            written = {"use": axes[name, "use"]} | (section.model_extra or {})
            axes[name, "use"] = expand(AGENT, written, code, f"{where}{name}")
        points += grid_of(axes, f"{where}{name}")
        limits.check_grid(len(points), f"{where}{name}")
    return list({repr(point): point for point in points}.values())


def grid_of(axes: Mapping[SettingKey, Sequence[object]], where: str) -> list[Point]:
    return crossed([[{key: value} for value in values] for key, values in axes.items()], where)


def crossed(parts: Sequence[Sequence[Point]], where: str) -> list[Point]:
    limits.check_grid(math.prod(map(len, parts)), where)
    return [
        {key: value for part in chosen for key, value in part.items()}
        for chosen in itertools.product(*parts)
    ]


def varied(rows: Iterable[Mapping[Any, object]]) -> list[Any]:
    """The keys that do not have one value in all rows."""
    first, *others = [*rows] or [{}]
    keys = dict.fromkeys(key for row in (first, *others) for key in row)
    return [key for key in keys if any(row.get(key) != first.get(key) for row in others)]


def agent_at(point: Point, role: Role) -> AgentSpec:
    shared = AgentSpec.model_fields.keys() - {"architecture", "layer_norm"}
    return AgentSpec(
        architecture=point["agents", "use"],
        layer_norm=point["agents", f"{role}_layer_norm"],
        **{key: point["agents", key] for key in shared},
    )


def training_at(point: Point) -> TrainingSpec:
    return TrainingSpec(**{key: point["training", key] for key in TrainingSpec.model_fields})


def column(setting: SettingKey) -> str:
    return _COLUMNS.get(setting, setting[1])


def imitator_column(setting: SettingKey) -> str:
    return f"imitator_{column(setting)}"


def describe(values: Mapping[str, object]) -> str:
    return ", ".join(f"{key}={value}" for key, value in values.items())


def shown(value: Scalar | Component | WorldFile) -> Scalar:
    if isinstance(value, Component):
        return f"{value.use}({describe(value.options)})" if value.options else value.use
    return Path(value.path).stem if isinstance(value, WorldFile) else value
