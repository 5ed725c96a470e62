"""In the driver: its handle on Tune's process."""

import os
import shutil
import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from queue import Empty, SimpleQueue

from platformdirs import user_cache_dir

from ray_imitation.errors import InputError
from ray_imitation.execution.options import Options
from ray_imitation.execution.protocol import Event, Job, Refusal
from ray_imitation.subprocesses import Child

_LONGEST_TEMPORARY_ROOT = 24  # Ray's sockets lie below it, and their paths are limited to 103 bytes

_DEFAULTS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    # The sweep decides how many trials are pending, and the store is their only record.
    "TUNE_MAX_PENDING_TRIALS_PG": "10000",
    "TUNE_GLOBAL_CHECKPOINT_S": "100000000",
}


def _reachable(address: str) -> str:
    """The address as numbers.

    Ray would try a wrong one for many minutes, and its own resolver misses names that the
    system's finds.
    """
    if "://" in address:
        raise InputError(
            "--address: give the head's HOST:PORT, or `auto`, on one of the cluster's nodes. From "
            "elsewhere, use `ray job submit`."
        )
    if address == "auto":
        return address
    host, _, port = address.rpartition(":")
    if not host or not port.isdecimal() or int(port) > 65535:
        raise InputError(f"--address: '{address}' is not HOST:PORT, `auto` or `local`")
    try:
        with socket.create_connection((host.strip("[]"), int(port)), timeout=5) as connection:
            host = connection.getpeername()[0]
    except OSError as error:
        raise InputError(f"--address: no Ray cluster answers at {address} ({error})") from None
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def check_results_outlive_job(out: Path) -> None:
    if {"runtime_resources", "working_dir_files"} <= set(out.parts):
        raise InputError(
            f"--out: {out} lies in the job's working directory, which Ray deletes. Give an "
            "absolute path on the head node."
        )


@dataclass(frozen=True)
class Cluster:
    child: Child
    events: SimpleQueue[Event]

    def send(self, job: Job) -> None:
        self.child.send(job)

    def receive(self, seconds: float) -> Event | None:
        with suppress(Empty):
            return self.events.get(timeout=seconds)
        return None


@contextmanager
def cluster(options: Options, log: Path) -> Iterator[Cluster]:
    options = replace(options, address=options.address and _reachable(options.address))
    events: SimpleQueue[Event] = SimpleQueue()
    root = tempfile.gettempdir()
    scratch = tempfile.mkdtemp(
        prefix="ri-", dir=root if len(os.fsencode(root)) <= _LONGEST_TEMPORARY_ROOT else "/tmp"
    )
    try:
        environment = _DEFAULTS | dict(os.environ) | {"RAY_IMITATION_SCRATCH": scratch}
        if options.address is None:
            environment = _private(environment, Path(scratch), options)
        log.parent.mkdir(exist_ok=True)
        ended = Refusal(f"Ray stopped unexpectedly; see {log}.", bad_input=False)
        with log.open("wb") as output:
            child = Child("ray_imitation.execution.tune_main", environment, output, events, ended)
        try:
            child.send(options)
            yield Cluster(child, events)
        finally:
            child.close(patience=8)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _private(environment: dict[str, str], scratch: Path, options: Options) -> dict[str, str]:
    """Settings under which a local Ray reaches, and listens on, loopback only."""
    home = scratch / "home"
    home.mkdir()
    # Unless this file exists, Ray asks cloud metadata addresses what machine it is on.
    (home / "ray_bootstrap_config.yaml").write_text("{}\n")
    environment.pop("RAY_ADDRESS", None)
    own = {"HOME": str(home), "TMPDIR": str(scratch), "XDG_CACHE_HOME": user_cache_dir()}
    return {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"} | environment | own | options.thread_limits
