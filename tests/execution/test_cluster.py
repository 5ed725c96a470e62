"""Clusters made with `ray start`, with no shared disk and no package on the workers."""

import json
import re
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest

from tests.support.hosts import HEAD, Hosts
from tests.support.observations import (
    assert_mirrored,
    checkpoints,
    client_of,
    records,
    runs_of,
    tables,
)
from tests.support.processes import require_namespaces, wait_until
from tests.support.slurm import Slurm

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
STUDIES = {"selection": {"objective": "troubles:paced", "seeds": 3, "epochs": 60}}
SWEEP = ["sweep", "mine.yaml", "--json", "--checkpoint-seconds", "0.5"]
FEW = {"experts": {"count": 2}, "studies": {"selection": None}}  # four trials
NO_DASHBOARD = "--include-dashboard=false"


@pytest.fixture
def hosts(launcher):
    require_namespaces()
    launcher.write_sweep(studies=STUDIES)
    with Hosts(launcher, 3) as hosts:
        yield hosts


def test_a_lost_node_and_a_killed_driver_change_no_result(hosts, launcher):
    hosts.start_head(NO_DASHBOARD)
    workers = [hosts.start_worker(host, TROUBLE_PAUSE="0.08") for host in (1, 2)]
    out = launcher.out

    sweep = hosts.drive(*SWEEP, "--address", HEAD)
    sweep.until(lambda: len(records(out, "expert-*")) == 4)
    sweep.until(lambda: len(checkpoints(out)) == 2)
    workers[0].end()
    sweep.until(lambda: "lost its worker" in sweep.stderr and records(out, "*paced*"))
    sweep.until(lambda: checkpoints(out))
    sweep.kill()
    assert "Running up to 2 at once" in sweep.stderr
    kept = len(records(out))

    again = hosts.drive(*SWEEP, RAY_ADDRESS=HEAD)
    again.until(lambda: "Running up to 1 at once" in again.stderr)
    hosts.start_worker(1)
    assert (again.wait().json["reused"], again.json["trained"]) == (kept, 14 - kept)
    assert "Running up to 2 at once" in again.stderr
    assert any(record["provenance"]["resumed_at"] for record in records(out))
    assert_mirrored(client_of(out), out, "mine")

    launcher.run(*SWEEP[:3], "--in-process", "--out", "local", "--tracking-uri", "none")
    assert tables(out) == tables(launcher.folder / "local")


def test_features_reach_a_worker_once_and_every_game_gives_the_local_results(hosts, launcher):
    rows = np.random.default_rng(0).normal(size=(30_000, 256)).astype(np.float32)
    np.save(launcher.folder / "rows.npy", rows)
    launcher.write_sweep(
        world={"features": "rows.npy", "train_size": 64, "held_out_limit": 32},
        game="discrimination",
        channel=["reinforce", "gumbel_softmax"],
        experts={"count": 2, "epochs": 3},
        studies={"ease": None, "selection": {"epochs": 3, "teacher_forcing": False}},
    )
    hosts.start_head(NO_DASHBOARD)
    hosts.start_worker(1)
    assert hosts.drive(*SWEEP, "--address", HEAD).wait().json["trained"] >= 8
    assert rows.nbytes < hosts.bytes_received(1) < 1.5 * rows.nbytes
    runs = runs_of(client_of(launcher.out), "mine")
    assert {run.data.params["channel"] for run in runs} == {"reinforce", "gumbel_softmax"}
    assert {run.info.status for run in runs} == {"FINISHED"}

    launcher.run(*SWEEP[:3], "--in-process", "--out", "local", "--tracking-uri", "none")
    assert tables(launcher.out) == tables(launcher.folder / "local")


def test_an_empty_cluster_is_refused_or_waited_for(hosts, launcher):
    hosts.start_head(NO_DASHBOARD)
    flags = ["--tracking-uri", "none", "--address"]
    launcher.write_sweep(**FEW)
    assert "no Ray cluster answers" in hosts.drive(*SWEEP, *flags, "10.77.0.1:1").wait(2).stderr
    assert "1 × (0 CPU, 0 GPU)" in hosts.drive(*SWEEP, *flags, HEAD).wait(2).stderr
    sweep = hosts.drive(*SWEEP, *flags, "auto", "--wait-for-nodes")
    sweep.until(lambda: "Waiting for a node" in sweep.stderr)
    hosts.start_worker(1)
    assert sweep.wait().json["trained"] == 4


def test_another_version_of_ray_gets_a_plain_message(hosts, launcher):
    # The head is this Ray under another number, which is all that the check looks at.
    disguise = "import ray; ray.__version__ = '2.0.0'; from ray.scripts.scripts import main; main()"
    flags = ["--head", "--block", NO_DASHBOARD, "--node-ip-address=10.77.0.1", "--port=6379"]
    head = hosts.spawn(sys.executable, "-uc", disguise, "start", *flags)
    head.until(lambda: "Ray runtime started" in head.stdout)
    refused = hosts.drive(*SWEEP, "--tracking-uri", "none", "--address", HEAD).wait(2)
    assert "2.0.0" in refused.stderr
    assert "Install the same versions" in refused.stderr
    assert "Traceback" not in refused.stderr


def test_the_commands_of_the_docs(hosts, launcher):
    """Each in a shell on its own host, with its own home and no token but the one it is given."""
    launcher.write_sweep(**FEW)
    lines = re.findall(
        r"^(head|worker|laptop)\$ +(.+)", (ROOT / "docs/clusters.md").read_text(), re.M
    )
    out = launcher.folder / "submitted"
    words = {"HEAD": "10.77.0.1", "/data/runs": str(out)}
    exports, printed = defaultdict(str), []

    def shell(role, line):
        (home := hosts.temporary / role).mkdir(exist_ok=True)
        for word, meaning in words.items():
            line = re.sub(rf"(?<!\w){word}\b", meaning, line)
        exports[role] += f"{line}; " * line.startswith("export")
        environment = hosts.without_token | {"HOME": str(home)}
        environment["RAY_OVERRIDE_RESOURCES"] = json.dumps({"CPU": int(role == "worker")})
        hidden = hosts.blindfold() if role == "worker" else []
        # The laptop's commands run on the head's loopback, which is where its tunnel would lead.
        host = int(role == "worker")
        return hosts.spawn(*hidden, "bash", "-c", exports[role] + line, host=host, **environment)

    for role, line in lines:
        if line.startswith("ssh"):
            continue
        if role == "worker" and line.startswith("ray start"):
            line = " || ".join([line] * 3)  # as the page advises for a busy machine
        printed.append(shell(role, line).wait().stdout)
        words.setdefault("TOKEN", printed[0])
    assert sum("4 trials: 4 trained" in each for each in printed) == 2
    assert_mirrored(client_of(out), out, "mine")
    connect = "import socket; socket.create_connection(('10.77.0.1', 8265))"
    assert "refused" in hosts.spawn(sys.executable, "-c", connect, host=2).wait(1).stderr
    submit = lines[-1][1]
    assert "which Ray deletes" in shell("laptop", submit.partition(" --out")[0]).wait(1).stdout
    refused = shell("laptop", f"unset RAY_AUTH_TOKEN; {submit}").wait(1)
    assert "token" in (refused.stdout + refused.stderr).lower()


def test_the_slurm_script(hosts, launcher):
    require_namespaces("munged", "slurmctld", "slurmd", "sbatch")
    launcher.write_sweep(**FEW)
    slurm = Slurm(hosts)

    def submit(out, *flags, **environment):
        flags = ["--parsable", "--nodes=2", "--cpus-per-task=1", f"--output={out}.log", *flags]
        sweep = ["mine.yaml", "--out", out, "--tracking-uri", "none", "--gpus-per-trial"]
        script = ROOT / "deploy" / "slurm.sh"
        return slurm.run("sbatch", *flags, script, *sweep, 0, **environment)

    def ending(job, out):
        ends = ("COMPLETED", "FAILED")
        state = wait_until(lambda: (now := slurm.state(job)) in ends and now, 900, pause=3)
        return state, (launcher.folder / f"{out}.log").read_text()

    # Two jobs on the same two nodes. The second's `srun` asks for cards that its job lacks.
    good = submit("good", "--gpus-per-node=1")
    wait_until(lambda: (launcher.folder / "good" / "logs").exists(), 600, pause=1)
    bad = submit("bad", SLURM_GRES="gpu:9")
    state, log = ending(good, "good")
    assert (state, "4 trained" in log, "up to 2 at once" in log) == ("COMPLETED", True, True), log
    state, log = ending(bad, "bad")
    assert (state, "no worker is left" in log) == ("FAILED", True), log


def test_an_autoscaling_cluster_is_waited_for(hosts, launcher):
    # Ray's own autoscaler, with the provider whose nodes are processes.
    head = {"resources": {"CPU": 0}, "node_config": {}, "max_workers": 0}
    worker = {"resources": {"CPU": 1}, "node_config": {}, "min_workers": 0, "max_workers": 2}
    provider = {"type": "fake_multinode", "use_node_id_as_ip": True}
    provider |= {"disable_node_updaters": True, "disable_launch_config_check": True}
    config = {"cluster_name": "test", "provider": provider, "max_workers": 2, "auth": {}}
    config |= {"available_node_types": {"ray.head.default": head, "small": worker}}
    config |= {"head_node_type": "ray.head.default", "idle_timeout_minutes": 5}
    commands = ("initialization", "setup", "head_setup", "worker_setup")
    config |= {f"{kind}_commands": [] for kind in (*commands, "head_start_ray", "worker_start_ray")}
    config |= {"file_mounts": {}, "cluster_synced_files": [], "upscaling_speed": 1.0}
    # The cluster launcher leaves it under this name.
    path = hosts.temporary / "home" / "ray_bootstrap_config.yaml"
    path.write_text(json.dumps(config))
    launcher.write_sweep(**FEW)
    hosts.start_head(NO_DASHBOARD, f"--autoscaling-config={path}", RAY_FAKE_CLUSTER="1")
    sweep = hosts.drive(*SWEEP, "--tracking-uri", "none", "--address", HEAD)
    assert sweep.wait().json["trained"] == 4
    assert "Waiting for a node" in sweep.stderr
