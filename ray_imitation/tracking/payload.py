"""What a trial's run holds: parameters, thinned curves and statistics. Runs in MLflow's process."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from pydantic import JsonValue

from ray_imitation.analysis.results.outcomes import Outcomes, mixture_shape
from ray_imitation.spec.kinds import KINDS
from ray_imitation.spec.trials import Scalar, TrialSpec, digest_of
from ray_imitation.store.folder import Store
from ray_imitation.store.plan import Member, Plan, PlannedPopulation, PlannedTrial
from ray_imitation.store.records import Record, without_nan

POINTS_PER_CURVE = 200

Points = dict[tuple[str, int], float]  # by metric and epoch


@dataclass(frozen=True)
class _Listed:
    """What the plan says of a trial, whatever its kind."""

    name: str
    tags: dict[str, str]
    parameters: dict[str, JsonValue] = field(default_factory=dict)
    measures: Mapping[str, Scalar] = field(default_factory=dict)  # plug-ins'
    members: Sequence[Member] = ()  # an imitator's experts


class RunPayload:
    def __init__(self, plan: Plan, store: Store) -> None:
        self.plan = plan
        self._outcomes = Outcomes(store, plan.analysis)
        self._listed: dict[str, _Listed] = {}
        self._studies: dict[str, dict[str, None]] = {}
        for trial, study, listed in _listings(plan):
            self._listed.setdefault(trial, listed)
            self._studies.setdefault(trial, {})[study] = None

    def parameters(self, spec: TrialSpec) -> dict[str, str]:
        """Only what the trial's id decides, since MLflow lets no parameter change."""
        agent, world = spec.first_agent, spec.world.model_dump(exclude={"objects"})
        values = spec.model_dump(include={"stage", "seed", "epochs", "length_cost"})
        values |= spec.training.model_dump() | {f"world_{key}": each for key, each in world.items()}
        values |= agent.model_dump(exclude={"architecture"}) | {"agent": agent.architecture.use}
        values |= {f"agent_{key}": value for key, value in agent.architecture.options.items()}
        values = self._listed[spec.id].parameters | values | KINDS[spec.stage].parameters(spec)
        return {_key(key): str(value)[:500] for key, value in values.items() if value is not None}

    def tags(self, trial: str) -> dict[str, str]:
        """What another edit of the sweep file may change."""
        listed = self._listed[trial]
        tags = listed.tags | {"study": ", ".join(self._studies[trial])}
        tags = {key: value[:2000] for key, value in tags.items() if value}
        return tags | {"trial": trial, "mlflow.runName": listed.name[:200]}

    def fingerprint(self, record: Record) -> str:
        """Changes whenever the run's numbers would."""
        listed = self._listed[record.id]
        members = [member.model_dump() for member in listed.members]
        analysis = self.plan.analysis.model_dump() if members else None
        return digest_of([record.checksum, without_nan(dict(listed.measures)), members, analysis])[
            :16
        ]

    def curves(self, spec: TrialSpec, points: Iterable[Mapping[str, float]]) -> Points:
        """The same epochs, whether the points come live or from the store."""
        names = {
            f"{of}_{spec.teachers.index(member.language)}": _key(f"{of}/{member.name}")
            for member in self._listed[spec.id].members
            for of in ("accuracy", "weight")
        }
        if names:
            names["topsim"] = "sample_topsim"
        last, every = spec.epochs, spec.evaluate_every
        stride = every * math.ceil(last / every / POINTS_PER_CURVE)
        return {
            (names.get(metric, metric), epoch): value
            for point in points
            for metric, value in point.items()
            # Topsim and a population's rounds are sparse as it is.
            if (epoch := int(point["epoch"])) % stride == 0
            or epoch == last
            or metric == "topsim"
            or "round" in point
            # A population's members, whose curves have a slash, would be thousands of metrics.
            if metric != "epoch" and "/" not in metric and math.isfinite(value)
        }

    def final(self, record: Record) -> Points | None:
        """Curves and statistics; None while one of the trial's experts is missing."""
        spec, listed = record.trial_spec, self._listed[record.id]
        values: dict[str, Scalar] = {**record.summary.values, "seconds": record.provenance.seconds}
        if members := listed.members:
            if (outcome := self._outcomes.of(record, members)) is None:
                return None
            values = {**outcome.statistics, **mixture_shape(members)}
            values |= {f"weight/rank_{rank}": each for rank, each in enumerate(outcome.weights)}
        curves = record.curves()
        rows = zip(*(column.tolist() for column in curves.values()), strict=True)
        points = (dict(zip(curves, row, strict=True)) for row in rows)
        return self.curves(spec, points) | {
            (_key(name), spec.epochs): float(value)
            for name, value in {**values, **listed.measures}.items()
            if isinstance(value, int | float) and math.isfinite(value)
        }


def _listings(plan: Plan) -> Iterator[tuple[str, str, _Listed]]:
    """Each trial's id, with each study that has it."""
    for expert in plan.experts:
        measures = {name: expert.columns.get(name) for name in plan.measures}
        yield expert.trial, "experts", _Listed(f"expert {expert.name}", {}, measures=measures)
    for each in plan.population_trials:
        label, tags, parameters = _objective(each)
        yield each.trial, each.study, _Listed(f"{each.study} {label}", tags, parameters)
    for row in plan.trials:
        members, (label, tags, parameters) = plan.mixtures[row.mixture], _objective(row)
        mixture = "+".join(member.name for member in members)
        tags |= {"mixture": mixture, "rule": str(row.columns["rule"])}
        if row.probe:
            yield row.probe, row.study, _Listed(f"probe of {label} {mixture}", tags)
        shape = mixture_shape(members)
        for key in ("topsim_spread", "topsim_skew"):
            parameters[key] = round(shape[key], 6) + 0.0 if math.isfinite(shape[key]) else None
        measures = {f"imitator_{name}": value for name, value in row.measures.items()}
        name = f"{row.columns['role']} {label} {mixture}"
        if members[0].share:
            tags["shares"] = str(row.columns["shares"])
        yield row.trial, row.study, _Listed(name, tags, parameters, measures, members)


def _objective(
    row: PlannedTrial | PlannedPopulation,
) -> tuple[str, dict[str, str], dict[str, JsonValue]]:
    """A label for the run's name, and its tags and parameters."""
    use, coefficient = row.columns["objective"], row.columns["entropy_coeff"]
    options = str(row.columns["objective_options"])
    label = f"{use}({options})" if options else str(use)
    label += "" if coefficient is None else f" λ={coefficient:g}"
    parameters = row.options | {"objective": use, "entropy_coeff": coefficient}
    return f"{label} s{row.columns['seed']}", {"objective_options": options}, parameters


def _key(name: str) -> str:
    """MLflow allows few characters in a key, and treats it as a path."""
    head, slash, tail = name.partition("/")
    parts = [re.sub(r"[^\w.-]+|^\.+", "_", part) for part in (head, tail)]
    key = slash.join(parts) if slash and all(parts) else "".join(parts) or "_"
    return key if len(key) <= 200 else f"{key[:180]}_{digest_of(name)[:8]}"
