import json
import pickle
import subprocess
import sys

import pytest
from click.testing import CliRunner

from ray_imitation.cli import group
from ray_imitation.spec.grid import load_sweep
from tests.support.trials import imitation_job

OBJECTIVE = {"studies": {"selection": {"objective": "plug:it"}}}
RULE = {"studies": {"selection": {"mixtures": "plug:it"}}}
WORKS = "def it(batch, scale=1.0):\n    return -scale * batch.log_prob(batch.targets).mean()\n"


def write(folder, source, settings):
    (folder / "plug.py").write_text(source)
    (folder / "mine.yaml").write_text(json.dumps({"extends": "smoke"} | settings))
    return folder / "mine.yaml"


@pytest.mark.parametrize(
    ("settings", "source", "expected"),
    [
        (OBJECTIVE, "def it(batch):\n    return batch.logitz\n", "line 2: return batch.logitz"),
        (OBJECTIVE, "\ndef it(batch)\n    pass\n", "plug.py, line 2: def it(batch)"),
        (OBJECTIVE, "import not_installed\n", "plug.py, line 1: import not_installed"),
        (OBJECTIVE, "raise SystemExit\n", "line 1: raise SystemExit"),
        (OBJECTIVE, "", "has no attribute 'it'"),
        (OBJECTIVE, "it = 3\n", "must be a function of (batch"),
        (OBJECTIVE, "def it(batch):\n    return batch.entropy()\n", "a single number"),
        (OBJECTIVE, "def it(batch, size):\n    pass\n", "size: 'plug:it' needs this option"),
        (RULE, "def it(experts, k):\n    return experts.topsin\n", "line 2: return experts.topsin"),
        (RULE, "def it(experts, k):\n    return ['e00', 'e01']\n", "a list of lists"),
        (RULE, "def it(experts, k):\n    return [['e00', 'e00']]\n", "different experts"),
        ({"measures": {"m": "plug:it"}}, "def it(a, b):\n    return 1 / 0\n", "line 2: return 1"),
        ({"measures": {"topsim": "plug:it"}}, "def it(a, b):\n    return 1\n", "such a column"),
        ({"agents": {"use": "plug:it"}}, "def it(role, shape):\n    shape.x\n", "line 2: shape.x"),
        ({"agents": {"use": "absent:it"}}, "", "there is no absent.py"),
    ],
)
def test_a_broken_plug_in_is_reported_before_any_training(tmp_path, settings, source, expected):
    words = ["sweep", str(write(tmp_path, source, settings)), "--out", str(tmp_path / "out")]
    result = CliRunner().invoke(group, words)
    assert result.exit_code == 2
    assert expected in result.stderr
    assert not (tmp_path / "out").exists()


def test_an_edit_to_a_plug_in_or_its_helper_changes_its_identity(tmp_path):
    def identity(source, helper):
        (tmp_path / "helper.py").write_text(helper)
        sweep = load_sweep(write(tmp_path, "import helper\n" + source, OBJECTIVE))
        return sweep.studies[0].objectives[0].source

    edits = [(WORKS, ""), (WORKS.replace("mean", "sum"), ""), (WORKS, "SIZE = 2")]
    assert len({identity(*edit) for edit in edits}) == 3
    assert identity(WORKS, "") == identity(WORKS, "")


@pytest.mark.sweep
def test_an_installed_plug_in_runs_where_it_is_not_installed(tmp_path, monkeypatch):
    (package := tmp_path / "site" / "their_lab").mkdir(parents=True)
    (package / "__init__.py").write_text("")
    (package / "base.py").write_text(WORKS)
    (package / "losses.py").write_text("from .base import it\n")
    monkeypatch.syspath_prepend(package.parent)
    job = imitation_job({"objective": {"use": "their_lab.losses:it", "scale": 2}})
    package.rename(tmp_path / "gone")
    worker = "import pickle, sys; from ray_imitation.execution.trial_run import TrialRun\n"
    worker += "print(type(TrialRun(pickle.load(sys.stdin.buffer)).advance(600)).__name__)"
    output = subprocess.check_output([sys.executable, "-c", worker], input=pickle.dumps(job))
    assert output == b"Finished\n"
