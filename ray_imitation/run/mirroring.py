"""The process that updates MLflow. After an error it waits, reconnects, and catches up."""

import os
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from filelock import FileLock

from ray_imitation.run import tracking_setup as setup
from ray_imitation.run.children import Parent
from ray_imitation.run.mirror_content import Content
from ray_imitation.store.folder import Store

if TYPE_CHECKING:
    from ray_imitation.run.mirror import Mirror

RETRY_SECONDS = 30


class _Service:
    def __init__(self) -> None:
        self.mirror: Mirror | None = None
        self.calling = threading.Lock()
        self.parent = Parent(on_hang_up=self._leave)
        uri, self.out = self.parent.inbox.get()
        self.uri: str = uri or setup.sqlite_uri(self.out / setup.DATABASE)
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
                self.content = Content(arguments[0], self.store)
            elif kind == "finished":
                self.store.get(arguments[0].id, arguments[0].label)
            if self.mirror or kind == "complete" or time.monotonic() >= self.retry_at:
                self._attempt(kind, arguments)
            if kind == "complete":
                self.parent.send(("ended", ""))
                return

    def _attempt(self, kind: str, arguments: list[Any]) -> None:
        try:
            self._handle(kind, arguments)
        except Exception as error:
            was_connected, self.mirror = self.mirror is not None, None
            self.retry_at = time.monotonic() + RETRY_SECONDS
            if kind == "complete" and was_connected:
                with suppress(Exception):
                    return self._handle(kind, arguments)
            if not self.warned:
                self.warned = True
                cause = setup.redacted(" ".join(str(error).split()), self.uri)[:200]
                where = setup.without_credentials(self.uri)
                self.parent.send(("warning", f"MLflow at {where} is not being updated ({cause})."))
        return None

    def _handle(self, kind: str, arguments: list[Any]) -> None:
        if kind == "complete" and self.is_own and not (self.out / setup.DATABASE).exists():
            self.mirror = None
        is_new = self.mirror is None
        mirror = self.mirror = self.mirror or self._connect()
        if is_new or kind in ("replan", "complete"):
            for trial in self.content.plan.trial_ids():
                self._mirror_stored(mirror, trial)
        if kind == "finished":
            self._mirror_stored(mirror, arguments[0].id)
        with self.calling:
            # Old news is dropped once the result is in the store.
            if kind == "progress" and not self.store.get(arguments[0].id, arguments[0].label):
                mirror.progress(self.content, *arguments)
            elif kind == "failed":
                mirror.failed(self.content, *arguments)
            elif kind == "complete":
                mirror.end_running()
                mirror.attach(self.content, *arguments)

    def _mirror_stored(self, mirror: "Mirror", trial: str) -> None:
        if record := self.store.get(trial):
            with self.calling:
                mirror.finished(self.content, record)
            self.parent.send(("alive", ""))

    def _connect(self) -> "Mirror":
        from mlflow import MlflowClient

        from ray_imitation.run.mirror import Mirror

        uri, artifacts = setup.connectable(self.uri), self.out / setup.ARTIFACTS
        if uri.startswith("sqlite:///"):
            path = self.origin / uri.removeprefix("sqlite:///").partition("?")[0]
            path = self.out / setup.DATABASE if self.is_own else path
            uri = setup.sqlite_uri(path)
            if not path.exists() or not path.stat().st_size:
                setup.create_database(path, artifacts)
            if self.is_own:
                setup.follow_move(self.out)
        elif "://" not in uri and not uri.startswith("databricks"):
            raise ValueError("give an http(s) address, a database's, or `none`")
        is_database = uri.startswith(("sqlite", "postgresql", "mysql", "mssql"))
        client = MlflowClient(uri, registry_uri=uri)
        return Mirror(client, self.content.plan.name, artifacts if is_database else None)

    def _leave(self) -> NoReturn:
        threading.Timer(2, os._exit, [0]).start()
        with suppress(Exception):
            if self.mirror and self.calling.acquire():
                self.mirror.end_running()
        os._exit(0)


def main() -> NoReturn:
    service = _Service()
    # The process of a sweep that was just killed may still be writing.
    with FileLock(service.out / "store" / "mlflow.lock"):
        service.serve()
    os._exit(0)


if __name__ == "__main__":
    main()
