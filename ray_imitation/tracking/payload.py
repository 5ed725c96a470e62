"""What a trial's MLflow run holds: flat parameters, thinned curves and final statistics."""

import math
import re
from collections.abc import Iterable, Mapping

from ray_imitation.analysis.results.outcomes import Outcomes, mixture_shape
from ray_imitation.spec.kinds import KINDS
from ray_imitation.spec.trials import Scalar, TrialSpec, digest_of
from ray_imitation.store.folder import Store
from ray_imitation.store.plan import Member, Plan, PlannedExpert, PlannedTrial
from ray_imitation.store.records import Record

POINTS_PER_CURVE = 200

Points = dict[tuple[str, int], float]  # by metric and epoch


class RunPayload:
    def __init__(self, plan: Plan, store: Store) -> None:
        self.plan = plan
        self._outcomes = Outcomes(store, plan.analysis)
        self._experts: dict[str, PlannedExpert] = {each.trial: each for each in plan.experts}
        self._rows: dict[str, list[PlannedTrial]] = {}
        for row in plan.trials:
            self._rows.setdefault(row.trial, []).append(row)

    def parameters(self, spec: TrialSpec) -> dict[str, str]:
        """Only what the trial's id decides, since MLflow lets no parameter change."""
        agent = spec.first_agent
        values = spec.model_dump(include={"stage", "seed", "epochs"}) | spec.training.model_dump()
        values |= {f"world_{key}": value for key, value in spec.world.model_dump().items()}
        values |= agent.model_dump(exclude={"architecture"}) | {"agent": agent.architecture.use}
        values |= {f"agent_{key}": value for key, value in agent.architecture.options.items()}
        values |= KINDS[spec.stage].parameters(spec)
        if rows := self._rows.get(spec.id):
            columns, shape = rows[0].columns, mixture_shape(self._members(spec.id))
            values = rows[0].options | values
            names = ("objective", "entropy_coeff")
            values |= {key: columns[key] for key in names if columns[key] is not None}
            for key in ("topsim_spread", "topsim_skew"):
                if math.isfinite(shape[key]):
                    values[key] = round(shape[key], 6) + 0.0
        return {_key(key): str(value)[:500] for key, value in values.items()}

    def tags(self, trial: str) -> dict[str, str]:
        """What another edit of the sweep file may change."""
        if trial not in self._rows:
            name = self._experts[trial].name
            return {"trial": trial, "study": "experts", "mlflow.runName": f"expert {name}"[:200]}
        rows, mixture = self._rows[trial], "+".join(each.name for each in self._members(trial))
        columns = rows[0].columns
        coefficient = "" if columns["entropy_coeff"] is None else f" λ={columns['entropy_coeff']:g}"
        options = str(columns["objective_options"])
        objective = f"{columns['objective']}({options})" if options else columns["objective"]
        name = f"{columns['role']} {objective}{coefficient} s{columns['seed']} {mixture}"
        studies = ", ".join(dict.fromkeys(row.study for row in rows))
        tags = {"study": studies[:2000], "mixture": mixture[:2000], "rule": str(columns["rule"])}
        if options:
            tags["objective_options"] = options[:2000]
        return tags | {"trial": trial, "mlflow.runName": name[:200]}

    def fingerprint(self, record: Record) -> str:
        """Changes whenever the run's numbers would."""
        if record.id not in self._rows:
            return digest_of([record.checksum, self._experts[record.id].columns])[:16]
        members = [member.model_dump() for member in self._members(record.id)]
        return digest_of([record.checksum, members, self.plan.analysis.model_dump()])[:16]

    def curves(self, spec: TrialSpec, points: Iterable[Mapping[str, float]]) -> Points:
        """The same epochs, whether the points come live or from the store."""
        names: dict[str, str] = {}
        if spec.id in self._rows:
            for member in self._members(spec.id):
                at = spec.teachers.index(member.language)
                names |= {
                    f"{of}_{at}": _key(f"{of}/{member.name}") for of in ("accuracy", "weight")
                }
        last, every = spec.epochs, spec.evaluate_every
        stride = every * math.ceil(last / every / POINTS_PER_CURVE)
        return {
            (names.get(metric, "sample_topsim" if metric == "topsim" else metric), epoch): value
            for point in points
            for metric, value in point.items()
            if (epoch := int(point["epoch"])) % stride == 0 or epoch == last or metric == "topsim"
            if metric != "epoch" and math.isfinite(value)
        }

    def final(self, record: Record) -> Points | None:
        """Curves and statistics; None while one of the trial's experts is missing."""
        spec = record.trial_spec
        values: dict[str, Scalar] = dict(record.summary.values)
        if record.id in self._rows:
            members = self._members(record.id)
            if (outcome := self._outcomes.of(record, members)) is None:
                return None
            curves, ranks = outcome.curves, enumerate(outcome.weights)
            values = {**outcome.statistics, **mixture_shape(members)}
            values |= {f"weight/rank_{rank}": weight for rank, weight in ranks}
        else:
            curves, columns = record.curves(), self._experts[record.id].columns
            values = values | {name: columns.get(name) for name in self.plan.measures}
            values["seconds"] = record.provenance.seconds
        rows = zip(*(column.tolist() for column in curves.values()), strict=True)
        points = (dict(zip(curves, row, strict=True)) for row in rows)
        return self.curves(spec, points) | {
            (_key(name), spec.epochs): float(value)
            for name, value in values.items()
            if isinstance(value, int | float) and math.isfinite(value)
        }

    def _members(self, trial: str) -> list[Member]:
        return self.plan.mixtures[self._rows[trial][0].mixture]


def _key(name: str) -> str:
    """MLflow allows few characters in a key, and treats it as a path."""
    head, slash, tail = name.partition("/")
    parts = [re.sub(r"[^\w.-]+|^\.+", "_", part) for part in (head, tail)]
    key = slash.join(parts) if slash and all(parts) else "".join(parts) or "_"
    return key if len(key) <= 200 else f"{key[:180]}_{digest_of(name)[:8]}"
