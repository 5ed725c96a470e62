"""A real MLflow server, and MLflow's process driven as a sweep with nothing to train drives it."""

import socket
import sys
from contextlib import suppress
from types import SimpleNamespace
from urllib.request import ProxyHandler, build_opener

from ray_imitation.store.catalog import load_plan
from ray_imitation.store.folder import Store
from ray_imitation.tracking.client import tracking

SLOW_PLUGIN = """
import os, time
from ray_imitation.game.objectives import supervised

def objective(batch):
    time.sleep(0.1 * os.path.exists(os.environ.get("SLOW_WHILE", "")))
    return supervised(batch)
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def fetch(url):
    with suppress(OSError), build_opener(ProxyHandler({})).open(url, timeout=10) as reply:
        return reply.read()
    return None


def start_server(launcher, port):
    words = [sys.executable, "-m", "mlflow", "server", "--workers", "1", "--port", port]
    words += ["--host", "127.0.0.1", "--backend-store-uri", "sqlite:///server.db"]
    server = launcher.spawn(*words, MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false")
    server.until(lambda: fetch(f"http://127.0.0.1:{port}/health"), pause=0.5)
    return server


def slow_sweep(launcher):
    """Two experts and their imitators, which dawdle while the file named by SLOW_WHILE exists."""
    (launcher.folder / "slow.py").write_text(SLOW_PLUGIN)
    (gate := launcher.folder / "gate").touch()
    studies = {"selection": None, "ease": {"objective": "slow:objective", "epochs": 100}}
    return launcher.write_sweep(experts={"count": 2}, studies=studies), gate


def mirror(out, name, *overrides, uri=None, experiment=None):
    """Returns the warnings."""
    warnings, store = [], Store(out)
    display = SimpleNamespace(warn=warnings.append, show=lambda *_: None)
    (report := store.out / "report.html").write_text(str(out))
    with tracking(uri, store.out, display, experiment) as tracker:
        tracker.send(load_plan(name, store, overrides))
        tracker.complete(report)
    return " ".join(warnings)
