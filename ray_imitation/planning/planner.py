"""Which trials a sweep consists of, given what the store holds.

Mixtures depend on their experts' measures, so a plan grows as trials finish. Until then, made-up
experts stand in: they show mistakes early and bound the work that is left.
"""

from ray_imitation.errors import InputError
from ray_imitation.game.trial_io import TrialInputs
from ray_imitation.planning.imitations import Imitations, Pool
from ray_imitation.planning.listings import Planned
from ray_imitation.planning.mixtures import among
from ray_imitation.planning.populations import population_rows, sets_of_members
from ray_imitation.planning.preflight import features_of
from ray_imitation.planning.search import Searches
from ray_imitation.planning.stored_plan import plan_of
from ray_imitation.planning.teachers import Teachers
from ray_imitation.spec import limits
from ray_imitation.spec.expert_sets import ExpertSet
from ray_imitation.spec.grid import Sweep
from ray_imitation.spec.studies import Cell, Study
from ray_imitation.spec.trials import TrialSpec
from ray_imitation.store.folder import Store
from ray_imitation.store.plan import Plan
from ray_imitation.store.records import WEIGHTS

Offspring = list[tuple[Cell, Pool, int]]  # a study's last Senders, by cell, with their generation


class Planner:
    def __init__(self, sweep: Sweep, store: Store, dry: bool = False) -> None:
        """A `dry` plan is only counted, so it spares the measures that no mixture depends on."""
        self.sweep, self.store = sweep, store
        self.notices = list(sweep.notices)
        self.teachers = Teachers(sweep, store, self.notices)
        self._imitations = Imitations(sweep, store, self.teachers, self.notices, dry)
        self._searches = Searches(self._imitations, store, sweep.file.analysis)
        self._populations = list(population_rows(sweep))
        for spec in self.teachers.specs.values():
            limits.check_batch(spec, "experts")
        self._check_size()

    def resolve(self, strict: bool = False) -> Planned:
        """A study that cannot be planned is a problem to report at the end.

        If `strict` it is an error, unless that would keep a sweep from going on where it stopped.
        """
        planned = Planned(list(self.teachers.specs.values()), rows=list(self._populations))
        for expert_set in self.sweep.expert_sets:
            offspring: dict[str, Offspring] = {}
            for study in self.sweep.studies:
                try:
                    offspring[study.name] = self._study(study, expert_set, offspring, planned)
                except InputError as error:
                    planned.problems.append(str(error))
        planned.specs = {s.id: s for s in (*planned.experts, *(r.spec for r in planned.rows))}
        if strict and planned.problems and not any(map(self.store.get, planned.specs)):
            raise InputError(planned.problems[0])
        if strict and not planned.problems:
            self.notices += self.sweep.excluded.review()
        return planned

    def inputs_of(self, spec: TrialSpec) -> TrialInputs:
        languages = tuple(map(self.teachers.language_with, spec.teachers))
        record = self.store.get(spec.weights_from) if spec.weights_from else None
        weights = (record.folder / WEIGHTS).read_bytes() if record else b""
        features = features_of(self.sweep, spec.world)
        return TrialInputs(spec, languages, self.sweep.code, weights=weights, features=features)

    def plan(self, planned: Planned, command: str) -> Plan:
        return plan_of(self.sweep, planned, self.teachers, command, self.notices)

    def _study(
        self, study: Study, expert_set: ExpertSet, offspring: dict[str, Offspring], planned: Planned
    ) -> Offspring:
        """Add the study's trials."""
        senders: Offspring = []
        for own_set in self._sets_for(study, expert_set, offspring):
            races = zip(
                *(each.cells(own_set) for each in study.candidates or [study]), strict=False
            )
            for cells in races:
                pool, before = self._pool(study, cells[0], offspring)
                pool = among(study, pool)
                if study.candidates:
                    self._searches.add(study, cells, pool, before + 1, planned)
                elif pool := self._generations(study, cells[0], pool, before, planned):
                    senders.append((cells[0], pool, before + study.written.generations))
                limits.check_grid(len(planned.rows) + len(planned.waiting), f"studies.{study.name}")
        return senders

    def _generations(
        self, study: Study, cell: Cell, pool: Pool, before: int, planned: Planned
    ) -> Pool:
        """Add the cell's trials, and return its last generation's Senders."""
        for generation in range(before + 1, before + study.written.generations + 1):
            rows = self._imitations.rows(study, cell, pool, generation)
            planned.add(rows, self._imitations.absent(pool))
            self._imitations.add_probes(cell, rows, planned)
            senders = dict.fromkeys(row.spec.id for row in rows if cell.role == "sender")
            if not (pool := tuple(self.teachers.imitator(id_, cell.expert_set) for id_ in senders)):
                break
        return pool

    def _sets_for(
        self, study: Study, expert_set: ExpertSet, offspring: dict[str, Offspring]
    ) -> list[ExpertSet]:
        parent = study.written.experts_from
        if parent is None:
            return [expert_set]
        if parent in offspring:
            return list(
                {cell.expert_set.name: cell.expert_set for cell, _, _ in offspring[parent]}.values()
            )
        if parent not in self.sweep.file.populations:
            raise InputError(f"studies.{study.name}: '{parent}' could not be planned")
        rows = [
            r for r in self._populations if (r.study, r.expert_set) == (parent, expert_set.name)
        ]
        found = list(sets_of_members(rows, expert_set))
        for members, group in found:
            self.teachers.add_members(members, [row.spec for row in group])
        return [members for members, _ in found]

    def _pool(self, study: Study, cell: Cell, offspring: dict[str, Offspring]) -> tuple[Pool, int]:
        """Those whom the cell imitates, and their generation.

        Of an earlier study these are the Senders with the cell's objective, so that a lineage
        stays pure; failing that, all.
        """
        name = cell.expert_set.name
        if study.written.experts_from not in offspring:
            return tuple(self.teachers.experts[name]), 0
        earlier = [
            each
            for each in offspring[study.written.experts_from]
            if each[0].expert_set.name == name
        ]
        alike = [each for each in earlier if each[0].objective == cell.objective] or earlier
        return tuple(dict.fromkeys(one for _, pool, _ in alike for one in pool)), alike[0][2]

    def _check_size(self) -> None:
        """Count before building anything, so that a huge grid is refused at once."""
        first = tuple(self.teachers.experts[self.sweep.expert_sets[0].name])
        size = len(self.teachers.specs) + len(self._populations)
        for study in self.sweep.studies:
            from_experts = study.written.experts_from is None
            mixtures = (
                len(self._imitations.mixtures(study, among(study, first), False))
                if from_experts
                else 1
            )
            size += mixtures * study.size * study.written.generations * len(self.sweep.expert_sets)
            limits.check_grid(size, f"studies.{study.name}")
