"""Runs in MLflow's process: keeps one run for each trial equal to the store."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, RunTag

from ray_imitation.spec.trials import TrialSpec, digest_of
from ray_imitation.store.records import Record
from ray_imitation.tracking.payload import Points, RunPayload

_BATCH = 800


@dataclass
class _Run:
    id: str
    status: str
    tags: dict[str, str]
    logged: Points | None = None  # None until it is read back
    metrics: tuple[str, ...] = ()


class ExperimentSync:
    def __init__(self, client: MlflowClient, name: str, artifacts: Path | None) -> None:
        self._client = client
        self._experiment = self._open_experiment(name, artifacts)
        self._runs: dict[str, _Run] = {}
        for run in self._existing_runs():
            if (trial := run.data.tags.get("trial")) is None:
                continue  # the user's own
            found = _Run(run.info.run_id, run.info.status, dict(run.data.tags))
            found.metrics = tuple(run.data.metrics)
            if other := self._runs.get(trial):
                spare, found = sorted((found, other), key=lambda each: each.status == "FINISHED")
                client.delete_run(spare.id)
            self._runs[trial] = found

    def progress(
        self, payload: RunPayload, spec: TrialSpec, points: list[dict[str, float]]
    ) -> None:
        run = self._runs.get(spec.id)
        if run is None or run.status != "RUNNING" or run.logged is None:
            run = self._begin(payload, spec)
        self._log(run, payload.curves(spec, points))

    def finished(self, payload: RunPayload, record: Record) -> None:
        trial, fingerprint = record.id, payload.fingerprint(record)
        run = self._runs.get(trial)
        if run and run.status == "FINISHED" and run.tags.get("fingerprint") == fingerprint:
            self._tag(run, payload.tags(trial))
            return
        if (points := payload.final(record)) is None:
            return
        if run and not self._logged(run).items() <= points.items():
            # Points cannot be taken back, and these are of another attempt or another ranking.
            self._client.delete_run(self._runs.pop(trial).id)
        run = self._begin(payload, record.trial_spec)
        self._log(run, points)
        self._tag(run, {"fingerprint": fingerprint})
        self._end(run, "FINISHED")

    def failed(self, payload: RunPayload, spec: TrialSpec) -> None:
        self._end(self._begin(payload, spec), "FAILED")

    def end_running(self) -> None:
        for run in self._runs.values():
            if run.status == "RUNNING":
                self._end(run, "KILLED")

    def attach(self, payload: RunPayload, report: Path) -> None:
        """The report goes with the first trial: a run of its own would be in every comparison."""
        trials = (trial for trial in payload.plan.trial_ids() if trial in self._runs)
        if (trial := next(trials, None)) is None:
            return
        run = self._runs[trial]
        self._client.log_artifact(run.id, str(report))
        for name in ("experts", "trials", "weights"):
            self._client.log_artifact(
                run.id, str(report.parent / "tables" / f"{name}.csv"), "tables"
            )
        self._tag(run, {"has_report": "true"})
        written = self._client.get_experiment(self._experiment).tags.get("mlflow.note.content")
        if not written or written.startswith("[The report]"):
            link = f"#/experiments/{self._experiment}/runs/{run.id}/artifacts/{report.name}"
            note = f"[The report]({link}) is an artifact of the run tagged `has_report`."
            self._client.set_experiment_tag(self._experiment, "mlflow.note.content", note)

    def _open_experiment(self, name: str, artifacts: Path | None) -> str:
        experiment = self._client.get_experiment_by_name(name)
        if experiment is None:
            location = (artifacts / digest_of(name)[:12]).as_uri() if artifacts else None
            # Without this tag the UI opens on its pages for language models.
            kind = {"mlflow.experimentKind": "custom_model_development"}
            return self._client.create_experiment(name, location, kind)
        if experiment.lifecycle_stage == "deleted":
            self._client.restore_experiment(experiment.experiment_id)
        return str(experiment.experiment_id)

    def _existing_runs(self) -> Iterator[Any]:
        # Read whole before any is deleted, which would shift the pages.
        pages = [self._client.search_runs([self._experiment])]
        while token := pages[-1].token:
            pages.append(self._client.search_runs([self._experiment], page_token=token))
        return (run for page in pages for run in page)

    def _begin(self, payload: RunPayload, spec: TrialSpec) -> _Run:
        trial = spec.id
        tags, run = payload.tags(trial), self._runs.get(trial)
        if run is None:
            created = self._client.create_run(self._experiment, tags=tags)
            run = self._runs[trial] = _Run(created.info.run_id, "RUNNING", tags, {})
        elif run.status != "RUNNING":
            self._client.update_run(run.id, status="RUNNING")
            run.status = "RUNNING"
        parameters = [Param(*pair) for pair in payload.parameters(spec).items()]
        self._client.log_batch(run.id, params=parameters)
        self._tag(run, tags)
        return run

    def _logged(self, run: _Run) -> Points:
        if run.logged is None:
            histories = (self._client.get_metric_history(run.id, key) for key in run.metrics)
            run.logged = {(one.key, one.step): one.value for each in histories for one in each}
        return run.logged

    def _log(self, run: _Run, points: Points) -> None:
        logged, now = self._logged(run), int(time.time() * 1000)
        new = [(key, value) for key, value in points.items() if key not in logged]
        for start in range(0, len(new), _BATCH):
            batch = new[start : start + _BATCH]
            metrics = [Metric(name, value, now, epoch) for (name, epoch), value in batch]
            self._client.log_batch(run.id, metrics=metrics)
            logged.update(batch)

    def _tag(self, run: _Run, tags: dict[str, str]) -> None:
        # A user may have renamed the run.
        changed = {
            key: value
            for key, value in tags.items()
            if run.tags.get(key) != value and key != "mlflow.runName"
        }
        if changed:
            self._client.log_batch(run.id, tags=[RunTag(*pair) for pair in changed.items()])
            run.tags |= changed

    def _end(self, run: _Run, status: str) -> None:
        self._client.set_terminated(run.id, status)
        run.status = status
        if run.logged is not None:
            run.metrics, run.logged = tuple({name for name, _ in run.logged}), None
