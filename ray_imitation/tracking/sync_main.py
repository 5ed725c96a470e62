"""The process that updates MLflow. After an error it waits, reconnects, and catches up."""

import os
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from filelock import FileLock

from ray_imitation.store.folder import Store
from ray_imitation.subprocesses import Parent
from ray_imitation.tracking import connection
from ray_imitation.tracking.payload import RunPayload

if TYPE_CHECKING:
    from ray_imitation.tracking.sync import ExperimentSync

RETRY_SECONDS = 30


class _Service:
    def __init__(self) -> None:
        self.sync: ExperimentSync | None = None
        self.calling = threading.Lock()
        self.parent = Parent(on_hang_up=self._leave)
        uri, self.out = self.parent.inbox.get()
        self.uri: str = uri or connection.sqlite_uri(self.out / connection.DATABASE)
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
            kind, *arguments = self.parent.inbox.get()
            if kind == "replan":
                self.payload = RunPayload(arguments[0], self.store)
            elif kind == "finished":
                self.store.get(arguments[0].id, arguments[0].label)
            if self.sync or kind == "complete" or time.monotonic() >= self.retry_at:
                self._attempt(kind, arguments)
            if kind == "complete":
                self.parent.send(("ended", ""))
                return

    def _attempt(self, kind: str, arguments: list[Any]) -> None:
        try:
            self._handle(kind, arguments)
        except Exception as error:
            was_connected, self.sync = self.sync is not None, None
            self.retry_at = time.monotonic() + RETRY_SECONDS
            if kind == "complete" and was_connected:
                with suppress(Exception):
                    return self._handle(kind, arguments)
            if not self.warned:
                self.warned = True
                cause = connection.redacted(" ".join(str(error).split()), self.uri)[:200]
                where = connection.without_credentials(self.uri)
                self.parent.send(("warning", f"MLflow at {where} is not being updated ({cause})."))
        return None

    def _handle(self, kind: str, arguments: list[Any]) -> None:
        if kind == "complete" and self.is_own and not (self.out / connection.DATABASE).exists():
            self.sync = None
        is_new = self.sync is None
        sync = self.sync = self.sync or self._connect()
        if is_new or kind in ("replan", "complete"):
            for trial in self.payload.plan.trial_ids():
                self._sync_stored(sync, trial)
        if kind == "finished":
            self._sync_stored(sync, arguments[0].id)
        with self.calling:
            # Old news is dropped once the result is in the store.
            if kind == "progress" and not self.store.get(arguments[0].id, arguments[0].label):
                sync.progress(self.payload, *arguments)
            elif kind == "failed":
                sync.failed(self.payload, *arguments)
            elif kind == "complete":
                sync.end_running()
                sync.attach(self.payload, *arguments)

    def _sync_stored(self, sync: "ExperimentSync", trial: str) -> None:
        if record := self.store.get(trial):
            with self.calling:
                sync.finished(self.payload, record)
            self.parent.send(("alive", ""))

    def _connect(self) -> "ExperimentSync":
        from mlflow import MlflowClient

        from ray_imitation.tracking.sync import ExperimentSync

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
