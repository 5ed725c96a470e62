"""MLflow's process: its loop. After an error it waits, reconnects, and catches up."""

import os
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from filelock import FileLock, Timeout
from mlflow import MlflowClient

from ray_imitation.store.folder import Store
from ray_imitation.store.plan import Plan
from ray_imitation.subprocesses import Parent
from ray_imitation.tracking import connection, database
from ray_imitation.tracking.experiment import Experiment
from ray_imitation.tracking.ownership import Owner
from ray_imitation.tracking.payload import RunPayload
from ray_imitation.tracking.protocol import (
    NOTHING_LOST,
    Destination,
    Reply,
    SweepEnded,
    TrialEnded,
    TrialProgress,
    Update,
)
from ray_imitation.tracking.sync import ExperimentSync

RETRY_SECONDS = 30


class _Service:
    def __init__(self) -> None:
        self.sync: ExperimentSync | None = None
        self.calling = threading.Lock()
        self.parent = Parent(on_hang_up=self._leave)
        destination: Destination = self.parent.inbox.get()
        self.out, self.experiment = destination.out, destination.experiment
        own = self.out / connection.DATABASE
        self.uri = destination.uri or connection.sqlite_uri(own)
        self.database = (
            connection.sqlite_path(destination.uri) if destination.uri else own.resolve()
        )
        self.is_own = self.database == self.out.resolve() / connection.DATABASE
        self.retry_at = 0.0
        self.warned = False

    def serve(self) -> None:
        self.store = Store(self.out)
        # MLflow makes folders where it stands.
        self.store.scratch.mkdir(exist_ok=True)
        os.chdir(self.store.scratch)
        while True:
            update: Update = self.parent.inbox.get()
            is_last = isinstance(update, SweepEnded)
            if isinstance(update, Plan):
                self.store.list_trials()  # a plan may bring experts that no worker trained
                self.payload = RunPayload(update, self.store)
            elif isinstance(update, TrialEnded | TrialProgress):
                self.store.get(update.spec.id, update.spec.label)  # newer than our listing
            if self.sync or is_last or time.monotonic() >= self.retry_at:
                self._attempt(update)
            if is_last:
                return self.parent.send(Reply(is_last=True))

    def _attempt(self, update: Update) -> None:
        try:
            self._apply(update)
        except Exception as error:
            was_connected, self.sync = self.sync is not None, None
            self.retry_at = time.monotonic() + RETRY_SECONDS
            if isinstance(update, SweepEnded) and was_connected:
                self._attempt(update)
            else:
                self._warn(str(error))

    def _warn(self, cause: str) -> None:
        cause = connection.redacted(" ".join(cause.split()), self.uri)[:200]
        where = connection.without_credentials(self.uri)
        if not self.warned:
            text = f"MLflow at {where} is not being updated ({cause}). {NOTHING_LOST}"
            self.parent.send(Reply(text))
        self.warned = True

    def _apply(self, update: Update) -> None:
        if self.is_own and not (self.out / connection.DATABASE).exists():
            self.sync = None
        is_behind = self.sync is None or isinstance(update, Plan | SweepEnded)
        sync = self.sync = self.sync or self._connect()
        for trial in self.payload.plan.trial_ids() if is_behind else ():
            if record := self.store.get(trial):
                with self.calling:
                    sync.finished(self.payload, record)
                self.parent.send(Reply())
        with self.calling:
            match update:
                case TrialProgress(spec, points) if not self.store.get(spec.id):
                    sync.progress(self.payload, spec, points)
                case TrialEnded(spec, failed=True):
                    sync.failed(self.payload, spec)
                case TrialEnded(spec) if record := self.store.get(spec.id):
                    sync.finished(self.payload, record)
                case SweepEnded(report):
                    sync.end_running()
                    sync.attach(self.payload, report)

    def _connect(self) -> ExperimentSync:
        uri, artifacts = connection.connectable(self.uri), self.out / connection.ARTIFACTS
        if self.database:
            self._prepare(self.database)
            uri = connection.sqlite_uri(self.database)
            artifacts = self.database.with_name(connection.ARTIFACTS)
        elif "://" not in uri and not uri.startswith("databricks"):
            raise ValueError("give an http(s) address, a database's, or `none`")
        is_database = uri.startswith(("sqlite", "postgresql", "mysql", "mssql"))
        client, sweep = MlflowClient(uri, registry_uri=uri), self.payload.plan.name
        owner, name = Owner(self.store, sweep, self.is_own), self.experiment or sweep
        return ExperimentSync(Experiment(client, name, artifacts if is_database else None, owner))

    def _prepare(self, path: Path) -> None:
        if self.is_own:
            database.create_if_absent(path)
            self.parent.send(Reply(database.rebuild_if_unusable(path)))
            database.follow_move(self.out)
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(f"{path}.lock"):  # another folder may be creating it too
                database.create_if_absent(path)

    def _leave(self) -> NoReturn:
        threading.Timer(2, os._exit, [0]).start()
        with suppress(Exception):
            if self.sync and self.calling.acquire():
                self.sync.end_running()
        os._exit(0)


def main() -> NoReturn:
    service = _Service()
    lock = service.out / "store" / "mlflow.lock"
    try:
        # The process of a sweep that was just killed may still be writing.
        with FileLock(lock, timeout=RETRY_SECONDS):
            service.serve()
    except Timeout:
        text = f"MLflow is not being updated: another process holds {lock}. If none is left, on "
        text += f"this host or another, delete that file. {NOTHING_LOST}"
        service.parent.send(Reply(text, is_last=True))
    os._exit(0)


if __name__ == "__main__":
    main()
