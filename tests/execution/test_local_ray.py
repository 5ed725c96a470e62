"""The private Ray of a local sweep: what it touches, and how it shares out processors."""

import ipaddress
import re
import time

import pytest

from tests.support.observations import records
from tests.support.processes import QUIET_LIBRARIES, require_namespaces

pytestmark = pytest.mark.slow

# The driver tries a plug-in out, and so imports PyTorch too.
WITH_A_PLUG_IN = {"ease": {"objective": "troubles:paced"}}


def test_a_local_sweep_keeps_to_loopback_and_to_its_folders(launcher):
    require_namespaces("strace")
    for name in ("home", "cache"):
        (launcher.folder / name).mkdir()
    # The trace shows attempts too, which the namespace stops from getting anywhere.
    script = """
        ip link set lo up && mount -t tmpfs tmpfs /var/tmp && mount -t tmpfs tmpfs /dev/shm
        strace --seccomp-bpf -f -qq -e trace=bind,connect,sendto,sendmsg,sendmmsg -o trace "$@"
        find /var/tmp /dev/shm -mindepth 1 > left
    """
    done = launcher.run(
        *("sweep", launcher.write_sweep(studies=WITH_A_PLUG_IN), "--json"),
        inside=["unshare", "--net", "--mount", "sh", "-ec", script, "sh"],
        HOME=str(launcher.folder / "home"),
        TMPDIR="/var/tmp",
        XDG_CACHE_HOME=str(launcher.folder / "cache"),
        **dict.fromkeys(QUIET_LIBRARIES),  # the product must see to these itself
    )
    assert done.json["trained"] == 12
    trace = (launcher.folder / "trace").read_text()
    found = re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"', trace)
    addresses = {ipaddress.ip_address(each.removeprefix("::ffff:")) for each in found}
    assert addresses
    assert [address for address in addresses if not address.is_loopback] == []
    assert (launcher.folder / "left").read_text() == ""
    assert list((launcher.folder / "home").iterdir()) == []
    assert list((launcher.folder / "cache").glob("ray-imitation/kernels-*/*/*.nbi"))
    assert done.descendants() == []


def test_trials_share_logical_gpus_and_use_the_spare_cores(launcher):
    # The spare core is offered trials at once only if the GPU has many more to do.
    sweep = launcher.write_sweep(
        agents={"use": "troubles:held"},
        experts={"count": 130, "epochs": 1},
        studies={"selection": None, "ease": None},
    )
    flags = ["--gpus-per-trial", "0.5", "--spare-cores", "--tracking-uri", "none"]
    node = {"RAY_OVERRIDE_RESOURCES": '{"GPU": 1, "CPU": 3}', "CUDA_VISIBLE_DEVICES": None}
    (hold := launcher.folder / "hold").mkdir()
    done = launcher.start("sweep", sweep, *flags, **node, TROUBLE_HOLD=str(hold))
    done.until(lambda: len(list(hold.iterdir())) >= 3)
    time.sleep(5)  # for a fourth worker, if the cores of the GPU's two were not reserved
    assert sorted(worker.stem for worker in hold.iterdir()) == ["cpu", "gpu", "gpu"]
    hold.rename(launcher.folder / "released")
    done.wait()
    assert "1 on each worker with 1 CPU and 0.5 GPU, and 1 on the spare cores" in done.stderr
    assert {record["provenance"]["assigned_gpu"] for record in records(launcher.out)} == {"0", None}


def test_a_gpu_that_does_not_work_leaves_the_sweep_all_the_cores(launcher):
    sweep = launcher.write_sweep(studies={"selection": None, "ease": None})
    as_on_a_mac = {"RAY_OVERRIDE_RESOURCES": '{"GPU": 1, "CPU": 2}', "CUDA_VISIBLE_DEVICES": "99"}
    done = launcher.run("sweep", sweep, "--tracking-uri", "none", **as_on_a_mac)
    assert re.search(r"No GPU can be used \(.+\), so trials run on the cores", done.stderr)
    assert "Running up to 2 at once, each with 1 CPU." in done.stderr


def test_trials_on_one_card_survive_a_neighbour_that_kills_their_worker(smoke_run, launcher):
    objectives = ["supervised", {"use": "reinforce", "entropy_coeff": 0.1}, "troubles:crashing"]
    studies = {"selection": {"role": "sender", "objective": objectives}, "ease": None}
    flags = ["--gpus-per-trial", "1", "--trials-per-gpu", "4", "--tracking-uri", "none", "--json"]
    card = {"RAY_OVERRIDE_RESOURCES": '{"GPU": 1}', "CUDA_VISIBLE_DEVICES": "99"}
    done = launcher.run("sweep", launcher.write_sweep(studies=studies), *flags, status=1, **card)
    assert "Running up to 4 at once" in done.stderr
    assert "sender-supervised-k2-seed0 lost its worker" in done.stderr
    assert re.search(r"died 4 times in a row. Ray said: .*[Ww]orker", done.stderr)
    assert (done.json["trained"], done.json["failed"]) == (6, 1)
    alone = {record["id"]: record["files"] for record in records(smoke_run.out)}
    assert all(record["files"] == alone[record["id"]] for record in records(launcher.out))


def test_a_request_that_no_node_can_meet_is_refused(launcher):
    done = launcher.run("sweep", "smoke", "--cpus-per-trial", "4096", status=2)
    assert re.search(r"asks for 4096 CPU.*The nodes are: 1 × \(\d+ CPU", done.stderr)
    assert done.descendants() == []
