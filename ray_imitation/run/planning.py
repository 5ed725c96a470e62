"""Which trials a sweep consists of, given what the store holds.

Mixtures depend on their experts' measures, so a plan grows as trials finish. Until then, made-up
experts stand in: they show mistakes early and bound the work that is left.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ray_imitation.errors import InputError
from ray_imitation.run.drawing import Mixture, draw_mixtures
from ray_imitation.run.speakers import Speaker, Speakers
from ray_imitation.spec import limits
from ray_imitation.spec.components import OBJECTIVE, option
from ray_imitation.spec.grid import Cell, Population, Study, Sweep, describe, imitator_column
from ray_imitation.spec.trials import Component, ImitationSpec, TrialSpec
from ray_imitation.store.folder import Store
from ray_imitation.store.plan import Plan, PlannedExpert, PlannedTrial

Pool = tuple[Speaker, ...]


@dataclass(frozen=True)
class Row:
    """One imitation trial of one study."""

    spec: ImitationSpec
    study: str
    population: str
    mixture: Mixture
    columns: dict[str, Any]


@dataclass
class Resolution:
    specs: dict[str, TrialSpec]  # every trial that is known, by id
    rows: list[Row] = field(default_factory=list)
    waiting: list[Row] = field(default_factory=list)  # on made-up experts
    awaited: list[set[str]] = field(default_factory=list)  # each set, once done, unlocks trials
    problems: list[str] = field(default_factory=list)

    def waiting_specs(self) -> dict[str, TrialSpec]:
        return {row.spec.id: row.spec for row in self.waiting}


class Planner:
    def __init__(self, sweep: Sweep, store: Store) -> None:
        self.sweep, self.store = sweep, store
        self.notices: list[str] = []
        self.speakers = Speakers(sweep, store, self.notices)
        self._mixtures: dict[tuple[str, Pool, bool], list[Mixture]] = {}
        self._rows: dict[tuple[Any, ...], list[Row]] = {}
        self._plugin_options: dict[str, set[str]] = defaultdict(set)
        for study in sweep.studies:
            for objective in study.objectives:
                if objective.source:
                    self._plugin_options[objective.use].update(objective.options)
        for spec in self.speakers.specs.values():
            limits.check_batch(spec, "experts")
        self._check_size()

    def resolve(self, strict: bool = False) -> Resolution:
        """A rule that cannot be met is a problem to report at the end or, if `strict`, an error."""
        found = Resolution(dict(self.speakers.specs))
        for population in self.sweep.populations:
            offspring: dict[str, tuple[int, list[tuple[Cell, Pool]]]] = {}
            for study in self.sweep.studies:
                try:
                    offspring[study.name] = self._study(study, population, offspring, found)
                except InputError as error:
                    if strict:
                        raise
                    found.problems.append(str(error))
        found.specs |= {row.spec.id: row.spec for row in found.rows}
        return found

    def plan(self, found: Resolution, command: str) -> Plan:
        sweep = self.sweep
        indices: dict[Mixture, int] = {}
        trials = [
            PlannedTrial(
                trial=row.spec.id,
                study=row.study,
                population=row.population,
                mixture=indices.setdefault(row.mixture, len(indices)),
                columns=row.columns,
            )
            for row in found.rows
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
            analysis=sweep.file.analysis.model_dump(),
            populations=[_described(population) for population in sweep.populations],
            experts=experts,
            mixtures=[list(mixture.members) for mixture in indices],
            trials=trials,
            waiting=len(found.waiting_specs()),
            waiting_by_study=Counter(row.study for row in found.waiting),
            measures=list(sweep.measures),
            axes=[*sweep.populations[0].axes, *map(imitator_column, sweep.overridden)],
            notices=list(dict.fromkeys(self.notices)),
            problems=list(dict.fromkeys(found.problems + failures)),
        )

    def _study(
        self,
        study: Study,
        population: Population,
        offspring: dict[str, tuple[int, list[tuple[Cell, Pool]]]],
        found: Resolution,
    ) -> tuple[int, list[tuple[Cell, Pool]]]:
        """Add the study's trials, and return its last generation's number and Senders."""
        cells, before = list(study.cells(population)), 0
        pools = [tuple(self.speakers.experts[population.name])] * len(cells)
        if (parent := study.written.experts_from) is not None:
            if parent not in offspring:
                raise InputError(f"studies.{study.name}: '{parent}' could not be planned")
            before, lineages = offspring[parent]
            pools = [_inherited(cell, lineages) for cell in cells]
        last = before + study.written.generations
        for generation in range(before + 1, last + 1):
            for at, cell in enumerate(cells):
                absent = {each.trial for each in pools[at] if not self.speakers.is_known(each)}
                key = (study.name, population.name, at, generation, pools[at], not absent)
                if key not in self._rows:
                    self._rows[key] = self._imitations(
                        study, cell, pools[at], generation, not absent
                    )
                rows = self._rows[key]
                (found.waiting if absent else found.rows).extend(rows)
                if absent and absent not in found.awaited:
                    found.awaited.append(absent)
                limits.check_grid(len(found.rows) + len(found.waiting), f"studies.{study.name}")
                senders = dict.fromkeys(row.spec.id for row in rows if cell.role == "sender")
                pools[at] = tuple(
                    Speaker(id_, id_, "imitator", population.world) for id_ in senders
                )
        return last, [(cell, pool) for cell, pool in zip(cells, pools, strict=True) if pool]

    def _draw(self, study: Study, pool: Pool, known: bool) -> list[Mixture]:
        if (study.name, pool, known) not in self._mixtures:
            table = self.speakers.table(pool) if known else self.speakers.made_up_table(pool)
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
        return self._mixtures[study.name, pool, known]

    def _imitations(
        self, study: Study, cell: Cell, pool: Pool, generation: int, known: bool
    ) -> list[Row]:
        options = self._options_to_show(cell.objective)
        coefficient = option(OBJECTIVE, cell.objective, self.sweep.code, "entropy_coeff")
        if is_number := isinstance(coefficient, int | float):
            options.pop("entropy_coeff", None)
        shared = {
            "role": cell.role,
            "objective": cell.objective.use,
            "entropy_coeff": float(coefficient) if is_number else None,
            "objective_options": describe(options),
            "variant": cell.variant,
            "epochs": cell.epochs,
            "generation": generation,
            "rank_by": study.written.rank_by,
            **cell.population.axes,
            **cell.columns(self.sweep.overridden),
        }
        rows = []
        for mixture in self._draw(study, pool, known):
            specs = cell.specs([member.language for member in mixture.members], generation)
            limits.check_batch(specs[0], f"studies.{study.name}")
            for spec in specs:
                own = {"k": len(spec.languages), "rule": mixture.rule, "seed": spec.seed}
                columns = shared | own | {"evaluate_every": spec.evaluate_every}
                rows.append(Row(spec, study.name, cell.population.name, mixture, columns))
        return rows

    def _options_to_show(self, objective: Component) -> dict[str, Any]:
        """A reader knows the built-in defaults, but not a plug-in's where the sweep varies it."""
        names = sorted({*objective.options, *self._plugin_options[objective.use]})
        return {name: option(OBJECTIVE, objective, self.sweep.code, name) for name in names}

    def _check_size(self) -> None:
        """Count before building anything, so that a huge grid is refused at once."""
        first = tuple(self.speakers.experts[self.sweep.populations[0].name])
        size = len(self.speakers.specs)
        for study in self.sweep.studies:
            mixtures = 1 if study.written.experts_from else len(self._draw(study, first, False))
            size += mixtures * study.size * study.written.generations * len(self.sweep.populations)
            limits.check_grid(size, f"studies.{study.name}")

    def _planned_experts(self) -> Iterator[PlannedExpert]:
        for population, experts in self.speakers.experts.items():
            for expert in experts:
                summary = self.speakers.summary(expert)
                values, reasons = self.speakers.measures(expert) if summary else ({}, {})
                yield PlannedExpert(
                    name=expert.name,
                    population=population,
                    source=expert.source,
                    trial=expert.trial,
                    language=summary["language"] if summary else None,
                    columns=expert.columns | dict.fromkeys(self.sweep.measures) | values,
                    undefined=reasons,
                )


def _inherited(cell: Cell, lineages: list[tuple[Cell, Pool]]) -> Pool:
    """The earlier Senders with this objective, so that a lineage stays pure; failing that, all."""
    alike = [pool for parent, pool in lineages if parent.objective == cell.objective]
    pools = alike or [pool for _, pool in lineages]
    return tuple(dict.fromkeys(speaker for pool in pools for speaker in pool))


def _described(population: Population) -> dict[str, Any]:
    sections = {name: population.section(name) for name in ("world", "agents", "training")}
    experts = population.section("experts") if population.experts.trained else {}
    if not population.experts.sources:
        experts["count"] = population.experts.trained
    return {"name": population.name, **sections, "experts": experts}
