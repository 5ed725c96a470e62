"""MLflow is a mirror: it never stops training, and the next run makes it whole."""

import socket
import sys
from contextlib import suppress
from urllib.request import ProxyHandler, build_opener

import pytest

from ray_imitation.planning.planner import Planner
from ray_imitation.spec.grid import load_sweep
from ray_imitation.store.folder import Store
from ray_imitation.tracking.connection import redacted, without_credentials
from ray_imitation.tracking.payload import RunPayload
from tests.support.observations import assert_mirrored, client_of, runs_of

slow = pytest.mark.slow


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


@pytest.mark.parametrize(
    "uri", ["https://ada:s3cr%40t@host/a", "postgresql://ada:s3cr@t@host/a", "http://host?k=s3cr@t"]
)
def test_credentials_are_taken_out(uri):
    assert "s3cr" not in without_credentials(uri) + redacted(f"no answer: {uri}, s3cr@t", uri)
    assert "host" in without_credentials(uri)


@slow
def test_a_server_that_is_down_or_dies_midway(launcher):
    port = free_port()
    plain, secret = f"http://127.0.0.1:{port}", f"http://ada:hunter2@127.0.0.1:{port}"
    down = launcher.run("sweep", launcher.write_sweep(), "--json", "--tracking-uri", secret)
    assert down.json["trained"] == 12
    assert f"MLflow at {plain} is not being updated" in down.stderr

    server, client = start_server(launcher, port), client_of(plain)
    study = {"role": "sender", "objective": "troubles:paced", "seeds": 2, "epochs": 100}
    sweep = ["sweep", launcher.write_sweep(studies={"paced": study}), "--json"]
    dying = launcher.start(*sweep, MLFLOW_TRACKING_URI=secret, TROUBLE_PAUSE="0.1")

    def live_runs():
        paced = [run for run in runs_of(client, "mine") if run.data.tags["study"] == "paced"]
        return [run for run in paced if run.info.status == "RUNNING" and run.data.metrics]

    dying.until(live_runs, pause=0.5)
    server.end()
    assert dying.wait().json["trained"] == 2
    assert "is not being updated" in dying.stderr

    start_server(launcher, port)
    mending = launcher.run(*sweep, MLFLOW_TRACKING_URI=secret)
    assert (mending.json["trained"], mending.stderr) == (0, "")
    assert_mirrored(client, launcher.out, "mine")
    files = [path for path in launcher.folder.rglob("*") if path.is_file()]
    assert [path for path in files if b"hunter2" in path.read_bytes()] == []


@slow
@pytest.mark.parametrize("loss", ["database", "experiment", "run"])
def test_what_was_deleted_comes_back(smoke_copy, launcher, loss):
    if loss == "database":
        (smoke_copy / "mlflow.db").unlink()
    else:
        client = client_of(smoke_copy)
        run = runs_of(client, "smoke")[0].info
        client.delete_run(run.run_id) if loss == "run" else client.delete_experiment(
            run.experiment_id
        )
    assert launcher.run("sweep", "smoke", "--json").json["trained"] == 0
    assert_mirrored(client_of(smoke_copy), smoke_copy, "smoke")


@slow
def test_a_moved_folder_keeps_its_runs_and_artifacts(smoke_copy, launcher):
    launcher.run("sweep", "smoke")
    moved = smoke_copy.rename(launcher.folder / "moved résultats")
    launcher.run("sweep", "smoke", "--out", moved)
    client = client_of(moved)
    assert_mirrored(client, moved, "smoke")
    assert all(run.info.artifact_uri.startswith(moved.as_uri()) for run in runs_of(client, "smoke"))
    assert not smoke_copy.exists()


@slow
def test_ui_serves_the_runs_and_the_report(smoke_copy, launcher):
    port = free_port()
    ui = launcher.start("ui", "--port", port)
    ui.until(lambda: "Open http://127.0.0.1" in ui.stdout)
    runs = runs_of(client_of(f"http://127.0.0.1:{port}"), "smoke")
    (holder,) = (run.info.run_id for run in runs if "has_report" in run.data.tags)
    page = fetch(f"http://127.0.0.1:{port}/get-artifact?path=report.html&run_uuid={holder}")
    assert len(runs) == 12
    assert page == (smoke_copy / "reports" / "smoke" / "report.html").read_bytes()
    ui.process.terminate()
    assert ui.wait(130).descendants() == []


def test_runs_that_differ_in_a_plug_ins_option_can_be_told_apart(tmp_path):
    experts = {"count": 0, "sources": {"use": "synthetic", "noise": [0, 0.2, 0.4, 0.6]}}
    store = Store(tmp_path)
    planner = Planner(load_sweep({"extends": "plugin", "experts": experts}), store)
    plan = planner.plan(planner.resolve(strict=True), "")
    tags = [RunPayload(plan, store).tags(row.trial) for row in plan.trials]
    assert {each.get("objective_options") for each in tags} == {None, "q=0.5", "q=1.0"}
    assert len({each["mlflow.runName"] for each in tags}) == len(tags) == 9
