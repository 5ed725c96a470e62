"""A sweep's population trials, and their final Senders as the experts of a study."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ray_imitation.game.trial_io import Summary
from ray_imitation.game.world import Language
from ray_imitation.planning.expert_sources import Imported
from ray_imitation.planning.listings import Listing
from ray_imitation.planning.objective_columns import ObjectiveColumns
from ray_imitation.spec import limits
from ray_imitation.spec.expert_sets import ExpertSet
from ray_imitation.spec.grid import Sweep
from ray_imitation.spec.points import describe, varied
from ray_imitation.spec.trials import Scalar
from ray_imitation.store.records import Record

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


def member_of(record: Record, member: int, name: str) -> Imported:
    """It is copied into the store as any expert from elsewhere is."""
    outputs, suffix = record.outputs(), f"/{member}"
    language = Language(outputs[f"message{member}"], outputs[f"reconstruction{member}"])
    values = {
        key.removesuffix(suffix): float(curve[-1])
        for key, curve in record.curves().items()
        if key.endswith(suffix) and key.count("/") == 1
    }
    summary = Summary(values, language=language.digest)
    return Imported(
        name,
        "population",
        record.spec.world,
        language,
        record,
        end_symbol=record.trial_spec.first_agent.end_symbol,
        known=summary,
    )
