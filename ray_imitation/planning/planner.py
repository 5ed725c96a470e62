"""Which trials a sweep consists of, given what the store holds.

Mixtures depend on their experts' measures, so a plan grows as trials finish. Until then, made-up
experts stand in: they show mistakes early and bound the work that is left.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from pydantic import JsonValue

from ray_imitation.errors import InputError
from ray_imitation.game.trial_io import TrialInputs
from ray_imitation.planning.mixtures import Mixture, draw_mixtures
from ray_imitation.planning.teachers import Teacher, Teachers
from ray_imitation.spec import limits
from ray_imitation.spec.components import OBJECTIVE, options_of
from ray_imitation.spec.grid import Cell, ExpertSet, Study, Sweep, describe, imitator_column
from ray_imitation.spec.trials import ExpertSpec, ImitationSpec, Scalar, TrialSpec
from ray_imitation.store.folder import Store
from ray_imitation.store.plan import Plan, PlannedExpert, PlannedExpertSet, PlannedTrial

Pool = tuple[Teacher, ...]


@dataclass(frozen=True)
class Imitation:
    """One imitation trial of one study."""

    spec: ImitationSpec
    study: str
    expert_set: str
    mixture: Mixture
    columns: dict[str, Scalar]
    options: dict[str, JsonValue]


@dataclass
class Planned:
    experts: list[ExpertSpec]
    specs: dict[str, TrialSpec]  # every trial that is known, by id
    rows: list[Imitation] = field(default_factory=list)
    waiting: list[Imitation] = field(default_factory=list)  # on made-up experts
    awaited: list[set[str]] = field(default_factory=list)  # each set, once done, unlocks trials
    problems: list[str] = field(default_factory=list)

    def waiting_specs(self) -> dict[str, TrialSpec]:
        return {row.spec.id: row.spec for row in self.waiting}


class Planner:
    def __init__(self, sweep: Sweep, store: Store) -> None:
        self.sweep, self.store = sweep, store
        self.notices: list[str] = []
        self.teachers = Teachers(sweep, store, self.notices)
        self._mixtures: dict[tuple[str, Pool, bool], list[Mixture]] = {}
        self._rows: dict[tuple[Any, ...], list[Imitation]] = {}
        self._spoken_by: dict[str, str] = {}  # a teacher's trial, by its language
        self._plugin_options: dict[str, set[str]] = defaultdict(set)
        for study in sweep.studies:
            for objective in study.objectives:
                if objective.source:
                    self._plugin_options[objective.use].update(objective.options)
        for spec in self.teachers.specs.values():
            limits.check_batch(spec, "experts")
        self._check_size()

    def resolve(self, strict: bool = False) -> Planned:
        """A rule that cannot be met is a problem to report at the end or, if `strict`, an error."""
        planned = Planned(list(self.teachers.specs.values()), dict(self.teachers.specs))
        for expert_set in self.sweep.expert_sets:
            offspring: dict[str, tuple[int, list[tuple[Cell, Pool]]]] = {}
            for study in self.sweep.studies:
                try:
                    offspring[study.name] = self._study(study, expert_set, offspring, planned)
                except InputError as error:
                    if strict:
                        raise
                    planned.problems.append(str(error))
        planned.specs |= {row.spec.id: row.spec for row in planned.rows}
        return planned

    def inputs_of(self, spec: TrialSpec) -> TrialInputs:
        languages = (self.teachers.language(self._spoken_by[each]) for each in spec.teachers)
        return TrialInputs(spec, tuple(languages), self.sweep.code)

    def plan(self, planned: Planned, command: str) -> Plan:
        sweep = self.sweep
        indices: dict[Mixture, int] = {}
        trials = [
            PlannedTrial(
                trial=row.spec.id,
                study=row.study,
                expert_set=row.expert_set,
                mixture=indices.setdefault(row.mixture, len(indices)),
                columns=row.columns,
                options=row.options,
            )
            for row in planned.rows
        ]
        experts = list(self._planned_experts())
        failures = [
            f"measures.{name} failed for {expert.name}. {reason}"
            for expert in experts
            for name, reason in expert.undefined.items()
        ]
        return Plan(
            name=sweep.name,
            command=command,
            settings=sweep.settings,
            analysis=sweep.file.analysis,
            contrasts=sweep.file.contrasts,
            plots=sweep.file.plots,
            expert_sets=[_described(expert_set) for expert_set in sweep.expert_sets],
            experts=experts,
            mixtures=[list(mixture.members) for mixture in indices],
            trials=trials,
            waiting=len(planned.waiting_specs()),
            waiting_by_study=Counter(row.study for row in planned.waiting),
            measures=list(sweep.measures),
            axes=[*sweep.expert_sets[0].axes, *map(imitator_column, sweep.overridden)],
            notices=list(dict.fromkeys(self.notices)),
            problems=list(dict.fromkeys(planned.problems + failures)),
        )

    def _study(
        self,
        study: Study,
        expert_set: ExpertSet,
        offspring: dict[str, tuple[int, list[tuple[Cell, Pool]]]],
        planned: Planned,
    ) -> tuple[int, list[tuple[Cell, Pool]]]:
        """Add the study's trials, and return its last generation's number and Senders."""
        cells, before = list(study.cells(expert_set)), 0
        pools = [tuple(self.teachers.experts[expert_set.name])] * len(cells)
        if (parent := study.written.experts_from) is not None:
            if parent not in offspring:
                raise InputError(f"studies.{study.name}: '{parent}' could not be planned")
            before, lineages = offspring[parent]
            pools = [_inherited(cell, lineages) for cell in cells]
        last = before + study.written.generations
        for generation in range(before + 1, last + 1):
            for at, cell in enumerate(cells):
                absent = {each.trial for each in pools[at] if not self.teachers.is_known(each)}
                key = (study.name, expert_set.name, at, generation, pools[at], not absent)
                if key not in self._rows:
                    self._rows[key] = self._imitations(
                        study, cell, pools[at], generation, not absent
                    )
                rows = self._rows[key]
                (planned.waiting if absent else planned.rows).extend(rows)
                if absent and absent not in planned.awaited:
                    planned.awaited.append(absent)
                limits.check_grid(len(planned.rows) + len(planned.waiting), f"studies.{study.name}")
                senders = dict.fromkeys(row.spec.id for row in rows if cell.role == "sender")
                pools[at] = tuple(
                    Teacher(id_, id_, "imitator", expert_set.world) for id_ in senders
                )
        return last, [(cell, pool) for cell, pool in zip(cells, pools, strict=True) if pool]

    def _draw(self, study: Study, pool: Pool, known: bool) -> list[Mixture]:
        if (study.name, pool, known) not in self._mixtures:
            table = self.teachers.table(pool) if known else self.teachers.made_up_table(pool)
            notices = self.notices if known else []
            try:
                drawn = draw_mixtures(study, table, self.sweep.code, known, notices)
            except InputError as error:
                if pool[0].source != "imitator":
                    raise
                raise InputError(
                    f"{error} (They are the generation before: one for each mixture and seed.)"
                ) from None
            self._mixtures[study.name, pool, known] = drawn
            self._spoken_by |= {one.language: one.trial for each in drawn for one in each.members}
        return self._mixtures[study.name, pool, known]

    def _imitations(
        self, study: Study, cell: Cell, pool: Pool, generation: int, known: bool
    ) -> list[Imitation]:
        options = options_of(OBJECTIVE, cell.objective, self.sweep.code)
        # A reader knows the built-in defaults, but not a plug-in's where the sweep varies it.
        shown = {*cell.objective.options, *self._plugin_options[cell.objective.use]}
        coefficient = options.get("entropy_coeff")
        if isinstance(coefficient, int | float):
            shown.discard("entropy_coeff")
        shared: dict[str, Scalar] = {
            "role": cell.role,
            "objective": cell.objective.use,
            "entropy_coeff": float(coefficient) if isinstance(coefficient, int | float) else None,
            "objective_options": describe({name: options[name] for name in sorted(shown)}),
            "variant": cell.variant,
            "epochs": cell.epochs,
            "generation": generation,
            "rank_by": study.written.rank_by,
            **cell.expert_set.axes,
            **cell.columns(self.sweep.overridden),
        }
        rows = []
        for mixture in self._draw(study, pool, known):
            specs = cell.specs([member.language for member in mixture.members], generation)
            limits.check_batch(specs[0], f"studies.{study.name}")
            for spec in specs:
                own: dict[str, Scalar] = {
                    "k": len(spec.languages),
                    "rule": mixture.rule,
                    "seed": spec.seed,
                }
                columns = shared | own | {"evaluate_every": spec.evaluate_every}
                rows.append(
                    Imitation(spec, study.name, cell.expert_set.name, mixture, columns, options)
                )
        return rows

    def _check_size(self) -> None:
        """Count before building anything, so that a huge grid is refused at once."""
        first = tuple(self.teachers.experts[self.sweep.expert_sets[0].name])
        size = len(self.teachers.specs)
        for study in self.sweep.studies:
            mixtures = 1 if study.written.experts_from else len(self._draw(study, first, False))
            size += mixtures * study.size * study.written.generations * len(self.sweep.expert_sets)
            limits.check_grid(size, f"studies.{study.name}")

    def _planned_experts(self) -> Iterator[PlannedExpert]:
        for expert_set, experts in self.teachers.experts.items():
            for expert in experts:
                summary = self.teachers.summary(expert)
                values, reasons = self.teachers.measures(expert) if summary else ({}, {})
                yield PlannedExpert(
                    name=expert.name,
                    expert_set=expert_set,
                    source=expert.source,
                    trial=expert.trial,
                    language=summary.language if summary else None,
                    columns=expert.columns | dict.fromkeys(self.sweep.measures) | values,
                    undefined=reasons,
                )


def _inherited(cell: Cell, lineages: list[tuple[Cell, Pool]]) -> Pool:
    """The earlier Senders with this objective, so that a lineage stays pure; failing that, all."""
    alike = [pool for parent, pool in lineages if parent.objective == cell.objective]
    pools = alike or [pool for _, pool in lineages]
    return tuple(dict.fromkeys(teacher for pool in pools for teacher in pool))


def _described(expert_set: ExpertSet) -> PlannedExpertSet:
    sections = {name: expert_set.section(name) for name in ("world", "agents", "training")}
    experts = expert_set.section("experts") if expert_set.experts.trained else {}
    if not expert_set.experts.sources:
        experts["count"] = expert_set.experts.trained
    return PlannedExpertSet(name=expert_set.name, experts=experts, **sections)
