"""A sweep file, checked and with its axes multiplied out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import JsonValue

from ray_imitation.errors import InputError
from ray_imitation.spec import schema
from ray_imitation.spec.components import MEASURE, expand
from ray_imitation.spec.exclusions import Exclusions
from ray_imitation.spec.expert_sets import ExpertSet, expert_sets_of
from ray_imitation.spec.merging import Settings
from ray_imitation.spec.plugin_code import PluginCode
from ray_imitation.spec.points import SettingKey
from ray_imitation.spec.populations import Population, population_of
from ray_imitation.spec.reading import SweepSource, locate, read_sweep
from ray_imitation.spec.studies import Study, study_of
from ray_imitation.spec.trials import Component


@dataclass(frozen=True)
class Sweep:
    origin: str  # for messages
    path: Path | None  # of its file
    files: tuple[Path, ...]  # its own, and those that it extends
    overrides: tuple[str, ...]
    settings: Settings
    file: schema.SweepFile
    code: PluginCode
    expert_sets: list[ExpertSet]
    studies: list[Study]
    populations: list[Population]
    measures: dict[str, Component]
    excluded: Exclusions
    notices: tuple[str, ...]

    @property
    def name(self) -> str:
        return self.file.name

    @property
    def objectives(self) -> list[Component]:
        studies = (each for study in self.studies for each in study.candidates or [study])
        imitations = (each.imitate for one in self.populations for each in one.schedules)
        of_studies = [objective for study in studies for objective in study.objectives]
        return of_studies + [imitate.objective for imitate in imitations if imitate]

    @property
    def overridden(self) -> list[SettingKey]:
        points = (point for study in self.studies for point in study.overrides)
        return list(dict.fromkeys(key for point in points for key in point))


def load_sweep(source: SweepSource, overrides: Sequence[str] = ()) -> Sweep:
    document = read_sweep(source, overrides)
    code = PluginCode(document.folders)
    try:
        file, candidates = schema.validate(document.settings), schema.candidates(document.settings)
        for name in file.studies.keys() & file.populations.keys():
            raise InputError(f"populations.{name}: a study has this name too")
        excluded = Exclusions(file.exclude)
        expert_sets = expert_sets_of(file, code, excluded)
        studies = [
            replace(
                study_of(name, written, file, code),
                candidates=tuple(study_of(name, c, file, code) for c in candidates.get(name, ())),
            )
            for name, written in file.studies.items()
        ]
        populations = [population_of(name, each, code) for name, each in file.populations.items()]
        measures = {name: _measure(name, each, code) for name, each in file.measures.items()}
    except InputError as error:
        raise InputError(f"{document.origin}: {error}") from None
    of_worlds = [n for each in expert_sets if each.file_world for n in each.file_world.notices]
    return Sweep(
        origin=document.origin,
        path=None if isinstance(source, Mapping) else locate(source, Path.cwd()).resolve(),
        files=document.files,
        overrides=tuple(overrides),
        settings=document.settings,
        file=file,
        code=code,
        expert_sets=expert_sets,
        studies=studies,
        populations=populations,
        measures=measures,
        excluded=excluded,
        notices=(*document.notices, *of_worlds),
    )


def _measure(name: str, written: JsonValue, code: PluginCode) -> Component:
    measure, *others = expand(MEASURE, written, code, f"measures.{name}")
    if others:
        raise InputError(f"measures.{name}: one name is one column; give each variant its own")
    return measure
