import errno
import json
import re
import shutil
import signal
import socket
import subprocess
import sys

import pytest

from ray_imitation import InputError
from ray_imitation.store.folder import Store
from tests.support.trials import expert_job, finish


@pytest.fixture(scope="module")
def trial():
    job = expert_job(experts={"epochs": 2})
    return job.spec.id, job.spec.label, finish(job)


@pytest.fixture
def record(tmp_path, trial):
    store = Store(tmp_path)
    with store.writing():
        return store.commit(*trial)


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_a_record_reads_back_without_its_weights(tmp_path, record):
    (record.folder / "weights.safetensors").unlink()
    again = Store(tmp_path).get(record.id)
    assert again.outputs()["message"].shape == (48, 4)
    assert again.curves()["epoch"].tolist() == [0, 2]
    assert again.provenance.backend == "tuned"


def test_windows_line_endings_are_no_damage(tmp_path, record):
    path = record.folder / "record.json"
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert Store(tmp_path).get(record.id).checksum == record.checksum


@pytest.mark.parametrize("harm", ["truncate", "empty", "edit", "delete"])
@pytest.mark.parametrize("name", ["record.json", "outputs.parquet", "curves.parquet"])
def test_damage_is_found_and_named(tmp_path, record, name, harm):
    path = record.folder / name
    content = path.read_bytes()
    edited = content.replace(b'"seed": 0', b'"seed": 1').replace(b"PAR1", b"PAR2")
    path.unlink()
    if harm != "delete":
        path.write_bytes({"truncate": content[:-9], "empty": b"", "edit": edited}[harm])
    store = Store(tmp_path)
    assert store.get(record.id) is None
    assert name in store.damaged[record.id]


def test_a_record_under_another_id_is_refused(tmp_path, record):
    shutil.copytree(record.folder, record.folder.with_name("expert-seed1-0123456789abcdef"))
    assert Store(tmp_path).get("0123456789abcdef") is None


def test_a_damaged_checkpoint_is_ignored(tmp_path):
    store = Store(tmp_path)
    with store.writing():
        store.save_checkpoint("abc", b"state" * 20)
    assert store.checkpoint("abc") == b"state" * 20
    (path,) = (store.root / "checkpoints").iterdir()
    path.write_bytes(path.read_bytes()[:-1])
    assert store.checkpoint("abc") is None


def test_a_newer_format_is_refused_untouched(tmp_path, record):
    (tmp_path / "store" / "format.json").write_text(json.dumps({"format": 2}))
    before = snapshot(tmp_path)
    for command in ("sweep", "status", "report"):
        words = [sys.executable, "-m", "ray_imitation", command, "smoke", "--out", tmp_path]
        done = subprocess.run(words, capture_output=True, text=True)
        assert (done.returncode, "has format 2" in done.stderr) == (2, True)
    assert snapshot(tmp_path) == before


def test_somebody_elses_folder_is_left_alone(tmp_path):
    (tmp_path / "store" / "groceries").mkdir(parents=True)
    with pytest.raises(InputError, match="not a store of results"):
        Store(tmp_path)


KILLED_COMMIT = """
import os, pathlib, sys
from ray_imitation.store.folder import Store

source = pathlib.Path(sys.argv[1])
files = {path.name: path.read_bytes() for path in source.iterdir()}

def die_in_time(event, arguments):
    global left
    if event in ("open", "os.mkdir", "os.rename", "os.remove") and (left := left - 1) == 0:
        os.kill(os.getpid(), 9)

for moment in range(1, 100):
    if (child := os.fork()) == 0:
        left, store = moment, Store(f"{sys.argv[2]}/{moment}")
        sys.addaudithook(die_in_time)
        with store.writing():
            store.commit(*reversed(source.name.rsplit("-", 1)), files)
        os._exit(0)
    print(status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
    if status != -9:
        break
"""


def test_a_kill_at_any_step_of_a_commit_leaves_all_or_nothing(tmp_path, record, trial):
    words = [sys.executable, "-c", KILLED_COMMIT, record.folder, tmp_path / "killed"]
    *kills, last = map(int, subprocess.check_output(words).split())
    assert (set(kills), last) == ({-signal.SIGKILL}, 0)
    committed = set()
    for out in (tmp_path / "killed").iterdir():
        store = Store(out)
        with store.writing():  # the lock died with its holder
            committed.add(store.get(record.id) is not None)
            assert not store.damaged
            assert not any(store.scratch.glob("*"))
    assert committed == {False, True}


@pytest.mark.filterwarnings("ignore:flock not supported")
def test_a_lock_that_another_host_left_is_named(tmp_path, monkeypatch):
    def unsupported(*_):
        raise OSError(errno.ENOSYS, "no locks on this file system")

    monkeypatch.setattr("fcntl.flock", unsupported)
    lock = tmp_path / "store" / "lock"
    with Store(tmp_path).writing():
        left = lock.read_text().replace(socket.gethostname(), "another-host")
    lock.write_text(left)
    with pytest.raises(InputError, match=re.escape(str(lock))), Store(tmp_path).writing():
        pass
    lock.unlink()
    with Store(tmp_path).writing():
        assert lock.exists()
