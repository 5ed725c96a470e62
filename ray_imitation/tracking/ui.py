"""Runs in the `ui` command: MLflow's UI as a small server on loopback."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from ray_imitation.errors import SweepError
from ray_imitation.subprocesses import interruptible, kill_descendants
from ray_imitation.tracking import connection


def serve(out: Path, port: int, when_ready: Callable[[], None]) -> None:
    """Run until interrupted."""
    # With the defaults it would be 16 processes and 2.5 GB.
    lean = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    arguments = [sys.executable, "-P", "-m", "mlflow", "server", "--workers", "1"]
    arguments += ["--host", "127.0.0.1", "--port", str(port), "--no-serve-artifacts"]
    arguments += ["--backend-store-uri", connection.sqlite_uri(out / connection.DATABASE)]
    arguments += ["--default-artifact-root", (out / connection.ARTIFACTS).as_uri()]
    with interruptible(), tempfile.TemporaryFile() as log:
        environment = lean | connection.environment_for(os.environ)
        server = subprocess.Popen(arguments, env=environment, cwd=out, stdout=log, stderr=log)
        try:
            while server.poll() is None and not _answers(port):
                time.sleep(0.3)
            if server.poll() is None:
                when_ready()
            server.wait()
            log.seek(0)
            last = log.read().decode(errors="replace").strip().splitlines()[-3:]
            raise SweepError("\n".join(["MLflow stopped:", *last]))
        finally:
            kill_descendants(server.pid)
            server.kill()
            server.wait()


def _answers(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
