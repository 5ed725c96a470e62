"""A sweep's population trials, and their final Senders as the experts of a study."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ray_imitation.planning.listings import Listing
from ray_imitation.planning.objective_columns import ObjectiveColumns
from ray_imitation.spec import limits
from ray_imitation.spec.expert_sets import ExpertSet
from ray_imitation.spec.grid import Sweep
from ray_imitation.spec.points import describe, varied
from ray_imitation.spec.trials import Scalar

_NO_OBJECTIVE: dict[str, Scalar] = {"entropy_coeff": None, "objective_options": ""}


def population_rows(sweep: Sweep) -> Iterator[Listing]:
    objectives = ObjectiveColumns(sweep)
    size = sum(len(each.schedules) * len(each.seeds) for each in sweep.populations)
    limits.check_grid(size * len(sweep.expert_sets), "populations")
    for expert_set in sweep.expert_sets:
        for population in sweep.populations:
            for schedule in population.schedules:
                imitate = schedule.imitate
                objective, options = (
                    objectives.of(imitate.objective) if imitate else (_NO_OBJECTIVE, {})
                )
                columns = schedule.columns | objective | expert_set.axes
                known = {**expert_set.columns, **options, **columns, "study": population.name}
                seeds = [
                    s for s in population.seeds if not sweep.excluded.matches(known | {"seed": s})
                ]
                for spec in (
                    replace(population, seeds=seeds).specs(schedule, expert_set) if seeds else []
                ):
                    own = columns | {"seed": spec.seed}
                    yield Listing(spec, population.name, expert_set.name, own, options)


def sets_of_members(
    rows: Sequence[Listing], parent: ExpertSet
) -> Iterator[tuple[ExpertSet, list[Listing]]]:
    """Each setting of one population is a set of experts: the Senders of all its seeds."""
    keys = [key for key in varied(row.columns for row in rows) if key != "seed"]
    groups: dict[str, list[Listing]] = {}
    for row in rows:
        setting = {key: row.columns[key] for key in keys if row.columns[key] not in (None, "")}
        groups.setdefault(describe({"members_of": row.study} | setting), []).append(row)
    for name, group in groups.items():
        yield replace(parent, members_of=name), group
