"""What has been planned, in the form that the store keeps for `status` and `report`."""

from collections import Counter
from collections.abc import Iterator, Sequence

from ray_imitation.planning.listings import Listing, Mixture, Planned
from ray_imitation.planning.teachers import Teachers
from ray_imitation.spec.expert_sets import ExpertSet
from ray_imitation.spec.grid import Sweep
from ray_imitation.spec.points import imitator_column
from ray_imitation.spec.trials import Labels, ProbeSpec
from ray_imitation.store.plan import (
    Plan,
    PlannedExpert,
    PlannedExpertSet,
    PlannedPopulation,
    PlannedTrial,
)


def plan_of(
    sweep: Sweep, planned: Planned, teachers: Teachers, command: str, notices: Sequence[str]
) -> Plan:
    mixtures: dict[Mixture, int] = {}
    problems, notices = list(planned.problems), list(notices)
    probes = {
        (row.study, row.spec.imitator): row.spec.id
        for row in planned.rows
        if isinstance(row.spec, ProbeSpec)
    }
    trials = []
    for row in _of_stage("imitation", planned):
        measures, reasons = teachers.imitator_measures(row.spec)
        # No fault of the sweep: an imitator's language may be one that no expert would have.
        notices += [
            f"imitator_{name} is empty for some trials. {why}" for name, why in reasons.items()
        ]
        trial = PlannedTrial(
            trial=row.spec.id,
            study=row.study,
            expert_set=row.expert_set,
            mixture=mixtures.setdefault(row.mixture, len(mixtures)),
            columns=row.columns,
            options=row.options,
            kept_for_result=row.kept_for_result,
            measures=dict(measures),
            probe=probes.get((row.study, row.spec.id)),
        )
        trials.append(trial)
    experts = list(_experts(sweep, teachers))
    problems += [
        f"measures.{name} failed for {expert.name}. {reason}"
        for expert in experts
        for name, reason in expert.undefined.items()
    ]
    shares = ["shares", "top_share"] if any(s.written.shares for s in sweep.studies) else []
    forcing = ["teacher_forcing"] * any(False in s.written.teacher_forcing for s in sweep.studies)
    return Plan(
        name=sweep.name,
        command=command,
        settings=sweep.settings,
        analysis=sweep.file.analysis,
        contrasts=sweep.file.contrasts,
        plots=sweep.file.plots,
        expert_sets=[
            _described(each, teachers.labels[name]) for name, each in teachers.sets.items()
        ],
        experts=experts,
        mixtures=[list(mixture.members) for mixture in mixtures],
        trials=trials,
        population_trials=[
            PlannedPopulation(
                trial=row.spec.id,
                study=row.study,
                expert_set=row.expert_set,
                columns=row.columns,
                options=row.options,
            )
            for row in _of_stage("population", planned)
        ],
        searches=planned.searches,
        waiting=len(planned.waiting_specs()),
        waiting_by_study=Counter(row.study for row in planned.waiting),
        measures=list(sweep.measures),
        axes=[
            *sweep.expert_sets[0].axes,
            *map(imitator_column, sweep.overridden),
            *shares,
            *forcing,
        ],
        notices=list(dict.fromkeys(notices)),
        problems=list(dict.fromkeys(problems)),
    )


def _of_stage(stage: str, planned: Planned) -> list[Listing]:
    return [row for row in planned.rows if row.spec.stage == stage]


def _experts(sweep: Sweep, teachers: Teachers) -> Iterator[PlannedExpert]:
    for expert_set, experts in teachers.experts.items():
        for expert in experts:
            summary = teachers.summary(expert)
            if summary is None and expert.source == "population":
                continue  # it has no id until its population is trained
            values, reasons = teachers.measures(expert) if summary else ({}, {})
            yield PlannedExpert(
                name=expert.name,
                expert_set=expert_set,
                source=expert.source,
                trial=expert.trial,
                language=summary.language if summary else None,
                columns=expert.columns | dict.fromkeys(sweep.measures) | values,
                undefined=reasons,
            )


def _described(expert_set: ExpertSet, labels: Labels | None) -> PlannedExpertSet:
    names = ("world", "game", "channel", "agents", "training")
    sections = {name: expert_set.section(name) for name in names}
    chance = expert_set.expert_spec(0).chance
    facts = {"name": expert_set.name, "chance": chance, "labels": labels}
    experts = expert_set.section("experts") if expert_set.experts.trained else {}
    if not expert_set.experts.sources:
        experts["count"] = expert_set.experts.trained
    return PlannedExpertSet.model_validate(sections | facts | {"experts": experts})
