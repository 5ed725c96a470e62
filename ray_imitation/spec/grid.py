"""A sweep file's axes, multiplied out: sets of experts, and the cells of each study."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ray_imitation.errors import InputError, suggestion
from ray_imitation.spec import limits, schema
from ray_imitation.spec.components import AGENT, MEASURE, OBJECTIVE, RULE, expand
from ray_imitation.spec.plugin_code import PluginCode
from ray_imitation.spec.reading import SweepSource, locate, read_sweep
from ray_imitation.spec.trials import (
    AgentSpec,
    Component,
    ExpertSpec,
    ImitationSpec,
    Role,
    TrainingSpec,
    WorldSpec,
)

SettingKey = tuple[str, str]  # section and key
Point = dict[SettingKey, Any]

# Column names for the settings whose own name would be ambiguous in a table.
_COLUMNS = {
    ("world", "seed"): "world_seed",
    ("agents", "use"): "agent",
    ("experts", "epochs"): "expert_epochs",
    ("experts", "entropy_coeff"): "expert_entropy_coeff",
}


@dataclass(frozen=True)
class ExpertSet:
    """One set of experts, and the settings that its imitators inherit."""

    point: Point
    axes: dict[str, Any]  # the settings in which it differs from the others, by column name
    experts: schema.ExpertsSection

    @property
    def name(self) -> str:
        return describe(self.axes)

    @property
    def world(self) -> WorldSpec:
        return WorldSpec(
            **{
                key: self.point["world", key]
                for key in ("attributes", "values", "train_size", "seed")
            }
        )

    @property
    def channel(self) -> tuple[int, int]:
        return self.point["agents", "vocab_size"], self.point["agents", "message_length"]

    @property
    def end_symbol(self) -> bool:
        return bool(self.point["agents", "end_symbol"])

    def section(self, name: str) -> dict[str, Any]:
        return {key: _shown(value) for (part, key), value in self.point.items() if part == name}

    def expert_specs(self) -> list[ExpertSpec]:
        first = self.point["experts", "first_seed"]
        return [
            ExpertSpec(
                world=self.world,
                training=_training(self.point),
                sender=_agent(self.point, "sender"),
                receiver=_agent(self.point, "receiver"),
                epochs=self.point["experts", "epochs"],
                entropy_coeff=self.point["experts", "entropy_coeff"],
                evaluate_every=self.experts.evaluate_every,
                held_out_limit=self.point["world", "held_out_limit"],
                seed=seed,
            )
            for seed in range(first, first + self.experts.trained)
        ]


@dataclass(frozen=True)
class Cell:
    """A study's imitators but for their experts and seed."""

    study: schema.StudySection
    expert_set: ExpertSet
    point: Point
    role: Role
    objective: Component
    epochs: int

    @property
    def agent(self) -> AgentSpec:
        return _agent(self.point, self.role)

    @property
    def variant(self) -> str:
        other = "receiver_layer_norm" if self.role == "sender" else "sender_layer_norm"
        changed = [key for key, value in self.point.items() if value != self.expert_set.point[key]]
        return describe(
            {column(key): _shown(self.point[key]) for key in changed if key[1] != other}
        )

    def columns(self, settings: Sequence[SettingKey]) -> dict[str, Any]:
        return {imitator_column(key): _shown(self.point[key]) for key in settings}

    def specs(self, languages: Sequence[str], generation: int) -> list[ImitationSpec]:
        world = self.expert_set.world
        sample = min(self.study.topsim_sample, world.train_size) if self.role == "sender" else 0
        shared: dict[str, Any] = {
            "world": world,
            "training": _training(self.point),
            "epochs": self.epochs,
            "evaluate_every": self.study.evaluate_every or (1 if len(languages) == 1 else 10),
            "role": self.role,
            "agent": self.agent,
            "objective": self.objective,
            "languages": tuple(sorted(languages)),
            "topsim_sample": sample,
            "generation": generation,
        }
        return [ImitationSpec(**shared, seed=seed) for seed in self.study.seeds]


@dataclass(frozen=True)
class Study:
    name: str
    written: schema.StudySection
    rules: list[Component]
    objectives: list[Component]
    overrides: dict[SettingKey, list[Any]]

    @property
    def size(self) -> int:
        """Trials for each mixture of each expert_set, in one generation."""
        study = self.written
        axes: list[Sequence[Any]] = [study.role, self.objectives, study.epochs, study.seeds]
        return math.prod(len(axis) for axis in [*axes, *self.overrides.values()])

    def cells(self, expert_set: ExpertSet) -> Iterator[Cell]:
        axes = (_points(self.overrides), self.written.role, self.objectives, self.written.epochs)
        for point, role, objective, epochs in itertools.product(*axes):
            yield Cell(self.written, expert_set, expert_set.point | point, role, objective, epochs)


@dataclass(frozen=True)
class Sweep:
    origin: str
    path: Path | None  # of its file
    overrides: tuple[str, ...]
    settings: dict[str, Any]
    file: schema.SweepFile
    code: PluginCode
    expert_sets: list[ExpertSet]
    studies: list[Study]
    measures: dict[str, Component]

    @property
    def name(self) -> str:
        return self.file.name

    @property
    def overridden(self) -> list[SettingKey]:
        return list(dict.fromkeys(key for study in self.studies for key in study.overrides))


def load_sweep(source: SweepSource, overrides: Sequence[str] = ()) -> Sweep:
    document = read_sweep(source, overrides)
    code = PluginCode(document.folders)
    try:
        file = schema.validate(document.settings)
        expert_sets = _expert_sets(file, code)
        studies = [_study(name, file, code) for name in file.studies]
        measures = {name: _measure(name, each, code) for name, each in file.measures.items()}
    except InputError as error:
        raise InputError(f"{document.origin}: {error}") from None
    path = None if isinstance(source, Mapping) else locate(source, Path.cwd()).resolve()
    given = (document.origin, path, tuple(overrides), document.settings)
    return Sweep(*given, file, code, expert_sets, studies, measures)


def column(setting: SettingKey) -> str:
    return _COLUMNS.get(setting, setting[1])


def imitator_column(setting: SettingKey) -> str:
    return f"imitator_{column(setting)}"


def describe(values: dict[str, Any]) -> str:
    return ", ".join(f"{key}={value}" for key, value in values.items())


def _shown(value: Any) -> Any:
    if isinstance(value, Component):
        return f"{value.use}({describe(value.options)})" if value.options else value.use
    return value


def _agent(point: Point, role: Role) -> AgentSpec:
    sizes = ("vocab_size", "message_length", "hidden_size", "embedding_size", "end_symbol")
    return AgentSpec(
        architecture=point["agents", "use"],
        layer_norm=point["agents", f"{role}_layer_norm"],
        **{key: point["agents", key] for key in sizes},
    )


def _training(point: Point) -> TrainingSpec:
    return TrainingSpec(**{key: point["training", key] for key in TrainingSpec.model_fields})


def _points(axes: dict[SettingKey, list[Any]]) -> list[Point]:
    return [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]


def _axes(
    name: str, section: schema.Section, code: PluginCode, where: str = ""
) -> dict[SettingKey, list[Any]]:
    """A study's section (one with `where`) gives only the keys that it sets."""
    keys = [
        key for key in type(section).model_fields if not where or key in section.model_fields_set
    ]
    axes = {(name, key): getattr(section, key) for key in keys}
    if (name, "use") in axes:
        written = {"use": axes[name, "use"]} | (section.model_extra or {})
        axes[name, "use"] = expand(AGENT, written, code, f"{where}{name}")
    return axes


def _expert_sets(file: schema.SweepFile, code: PluginCode) -> list[ExpertSet]:
    axes: dict[SettingKey, list[Any]] = {}
    for name in ("world", "agents", "training"):
        axes |= _axes(name, getattr(file, name), code)
    for key in ("first_seed", "epochs", "entropy_coeff"):
        axes["experts", key] = getattr(file.experts, key)
    varied = [key for key, values in axes.items() if len(values) > 1]
    size = math.prod(map(len, axes.values())) * max(file.experts.trained, 1)
    limits.check_grid(size, " × ".join([*map(".".join, varied), "experts.count"]))
    if not file.experts.trained and not file.experts.sources:
        raise InputError("experts.count: must be at least 1, unless there are `experts.sources`")
    expert_sets = [
        ExpertSet(point, {column(key): _shown(point[key]) for key in varied}, file.experts)
        for point in _points(axes)
    ]
    for expert_set in expert_sets:
        limits.check_world(expert_set.world)
    return expert_sets


def _study(name: str, file: schema.SweepFile, code: PluginCode) -> Study:
    written, where = file.studies[name], f"studies.{name}"
    if written.generations > 1 and written.role != ["sender"]:
        raise InputError(f"{where}.generations: only Senders can be imitated; use `role: sender`")
    if written.topsim_sample in (1, 2):
        raise InputError(f"{where}.topsim_sample: must be 0, for none, or at least 3")
    if written.experts_from is not None:
        earlier = list(itertools.takewhile(lambda other: other != name, file.studies))
        senders = [other for other in earlier if "sender" in file.studies[other].role]
        if written.experts_from not in senders:
            known = suggestion(written.experts_from, senders)
            raise InputError(f"{where}.experts_from: name an earlier study of Senders. {known}")
    study = Study(
        name,
        written,
        expand(RULE, written.mixtures, code, f"{where}.mixtures"),
        expand(OBJECTIVE, written.objective, code, f"{where}.objective"),
        _axes("agents", written.agents, code, f"{where}.")
        | _axes("training", written.training, code, f"{where}."),
    )
    limits.check_grid(study.size, where)
    return study


def _measure(name: str, written: Any, code: PluginCode) -> Component:
    measure, *others = expand(MEASURE, written, code, f"measures.{name}")
    if others:
        raise InputError(f"measures.{name}: one name is one column; give each variant its own")
    return measure
