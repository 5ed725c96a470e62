"""MLflow's process: its loop. After an error it waits, reconnects, and catches up."""

import os
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from filelock import FileLock
from mlflow import MlflowClient

from ray_imitation.store.folder import Store
from ray_imitation.store.plan import Plan
from ray_imitation.subprocesses import Parent
from ray_imitation.tracking import connection
from ray_imitation.tracking.payload import RunPayload
from ray_imitation.tracking.protocol import (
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
        self.out, uri = destination.out, destination.uri
        self.uri = uri or connection.sqlite_uri(self.out / connection.DATABASE)
        self.is_own = uri is None
        self.origin = Path.cwd()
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
                cause = connection.redacted(" ".join(str(error).split()), self.uri)[:200]
                where = connection.without_credentials(self.uri)
                if not self.warned:
                    self.parent.send(Reply(f"MLflow at {where} is not being updated ({cause})."))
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
        if uri.startswith("sqlite:///"):
            path = self.origin / uri.removeprefix("sqlite:///").partition("?")[0]
            path = self.out / connection.DATABASE if self.is_own else path
            uri = connection.sqlite_uri(path)
            if not path.exists() or not path.stat().st_size:
                connection.create_database(path, artifacts)
            if self.is_own:
                connection.follow_move(self.out)
        elif "://" not in uri and not uri.startswith("databricks"):
            raise ValueError("give an http(s) address, a database's, or `none`")
        is_database = uri.startswith(("sqlite", "postgresql", "mysql", "mssql"))
        client = MlflowClient(uri, registry_uri=uri)
        return ExperimentSync(client, self.payload.plan.name, artifacts if is_database else None)

    def _leave(self) -> NoReturn:
        threading.Timer(2, os._exit, [0]).start()
        with suppress(Exception):
            if self.sync and self.calling.acquire():
                self.sync.end_running()
        os._exit(0)


def main() -> NoReturn:
    service = _Service()
    # The process of a sweep that was just killed may still be writing.
    with FileLock(service.out / "store" / "mlflow.lock"):
        service.serve()
    os._exit(0)


if __name__ == "__main__":
    main()
