"""The sets of experts: one for each point of `world`, `agents`, `training` and `experts`."""

from dataclasses import dataclass, replace
from functools import cached_property

from ray_imitation.errors import InputError
from ray_imitation.spec import limits, schema
from ray_imitation.spec.exclusions import Exclusions
from ray_imitation.spec.plugin_code import PluginCode
from ray_imitation.spec.points import (
    Point,
    agent_at,
    column,
    crossed,
    describe,
    grid_of,
    points_of,
    shown,
    training_at,
    varied,
)
from ray_imitation.spec.trials import ExpertSpec, Scalar, WorldSpec
from ray_imitation.tabular.world import FileWorld, read_world

_EXPERTS_AXES = ("first_seed", "epochs", "entropy_coeff", "length_cost")


@dataclass(frozen=True)
class ExpertSet:
    """One set of experts, and the settings that its imitators and populations inherit."""

    point: Point
    axes: dict[str, Scalar]  # the settings in which it differs from the others, by column name
    experts: schema.ExpertsSection
    file_world: FileWorld | None = None
    members_of: str = ""  # the population, and its setting, whose final Senders the experts are

    @property
    def name(self) -> str:
        return ", ".join(filter(None, [describe(self.axes), self.members_of]))

    @cached_property
    def columns(self) -> dict[str, Scalar]:
        return {column(key): shown(value) for key, value in self.point.items()}

    @cached_property
    def world(self) -> WorldSpec:
        keys = ("attributes", "values", "train_size", "seed")
        world = WorldSpec(**{key: self.point["world", key] for key in keys})
        if self.file_world is None:
            return world
        objects = ";".join(" ".join(map(str, each)) for each in self.file_world.objects)
        sizes = tuple(map(len, self.file_world.labels))
        return world.model_copy(update={"sizes": sizes, "objects": objects})

    @property
    def channel(self) -> tuple[int, int]:
        return self.point["agents", "vocab_size"], self.point["agents", "message_length"]

    @property
    def end_symbol(self) -> bool:
        return bool(self.point["agents", "end_symbol"])

    def section(self, name: str) -> dict[str, Scalar]:
        return {key: shown(value) for (part, key), value in self.point.items() if part == name}

    def expert_specs(self) -> list[ExpertSpec]:
        first = self.point["experts", "first_seed"]
        return [self.expert_spec(seed) for seed in range(first, first + self.experts.trained)]

    def expert_spec(self, seed: int) -> ExpertSpec:
        return ExpertSpec(
            world=self.world,
            training=training_at(self.point),
            sender=agent_at(self.point, "sender"),
            receiver=agent_at(self.point, "receiver"),
            epochs=self.point["experts", "epochs"],
            entropy_coeff=self.point["experts", "entropy_coeff"],
            length_cost=self.point["experts", "length_cost"],
            evaluate_every=self.experts.evaluate_every,
            held_out_limit=self.point["world", "held_out_limit"],
            seed=seed,
        )


def expert_sets_of(
    file: schema.SweepFile, code: PluginCode, excluded: Exclusions
) -> list[ExpertSet]:
    if not (file.experts.trained or file.experts.sources or file.populations):
        raise InputError(
            "experts.count: must be at least 1, unless there are `experts.sources` or `populations`"
        )
    worlds = _worlds(file, code)
    parts = [
        [point for point, _ in worlds],
        *(points_of(name, getattr(file, name), code) for name in ("agents", "training")),
        grid_of({("experts", key): getattr(file.experts, key) for key in _EXPERTS_AXES}, "experts"),
    ]
    keys = [key for part in parts for key in varied(part)]
    where = " × ".join([*map(".".join, keys), "experts.count"])
    points = crossed(parts, where)
    limits.check_grid(len(points) * file.experts.trained, where)
    files = {repr(point["world", "from_file"]): world for point, world in worlds}
    expert_sets = [
        ExpertSet(point, {column(key): shown(point[key]) for key in keys}, file.experts)
        for point in points
    ]
    kept = [
        replace(each, file_world=files[repr(each.point["world", "from_file"])])
        for each in expert_sets
        if not excluded.matches(each.columns)
    ]
    if not kept:
        raise InputError("exclude: leaves no set of experts")
    if len({each.name for each in kept}) < len(kept):
        raise InputError("world.from_file: two of the files have one name; rename one")
    for each in kept:
        limits.check_world(each.world)
        if each.point["experts", "length_cost"] and not each.end_symbol:
            raise InputError("experts.length_cost: needs `agents: {end_symbol: true}`")
    return kept


def _worlds(file: schema.SweepFile, code: PluginCode) -> list[tuple[Point, FileWorld | None]]:
    """A file's own sizes stand in for those that were written, or inherited."""
    worlds: dict[str, tuple[Point, FileWorld | None]] = {}
    for point in points_of("world", file.world, code):
        found = None
        if source := point["world", "from_file"]:
            try:
                found = read_world(**source.model_dump(exclude_unset=True))
            except InputError as error:
                raise InputError(f"world.from_file: {error}") from None
            point["world", "attributes"] = len(found.attributes)
            point["world", "values"] = max(map(len, found.labels))
            point["world", "train_size"] = len(found.objects)
        worlds[repr(point)] = (point, found)
    return list(worlds.values())
