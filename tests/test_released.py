"""Programs that follow the user docs keep working, and stores of format 1 open whole.

`data/released` holds such a store, with one trial stopped at epoch 12, and its tables.
"""

import json
import pkgutil
import shutil
from pathlib import Path

import click
import pandas as pd
import pytest
from click.testing import CliRunner

from ray_imitation import load_results
from ray_imitation.cli import group
from ray_imitation.execution.protocol import Job
from ray_imitation.planning.planner import Planner
from ray_imitation.spec.grid import load_sweep
from ray_imitation.store.folder import Store
from tests.support.trials import finish

ROOT = Path(__file__).parents[1]
RELEASED = ROOT / "tests" / "data" / "released"
UNFINISHED = "a6bf8bc386880c99"

FLAGS = {
    "sweep": "address backend checkpoint-seconds cpus-per-trial dry-run gpus-per-trial json out "
    "set tracking-uri wait-for-nodes",
    "status": "json out",
    "report": "json out",
    "ui": "out port",
    "score": "attributes correlation eos json meaning-distance message-column message-distance "
    "pad sample seed symbols where",
    "compare": "json threshold",
    "correlate": "correlation exclude heat-map json",
    "ratings assign": "criterion json out per-rater points raters seed show system-column",
    "ratings summarize": "criterion-column exclude item-column json key means points "
    "rater-column score-column system-column",
    "bench": "device json repeats",
}
IMPORTS = {
    "": "InputError load_agents load_results run_sweep __version__",
    ".metrics": "UndefinedMeasureWarning bosdis context_independence posdis topsim",
    ".game.agents": "Core Receiver Sender Shape",
    ".game.objectives": "Batch",
}
SWEEPS = "smoke quick headline paper paper-core small-world synthetic-ladder matched-control"
SWEEPS += (
    " large-k generations plugin demo replication length minority population iterated-learning"
)
# Each command line, in a folder of `files`, with the keys of its JSON.
COMMANDS = {
    "sweep released.yaml --dry-run --out runs --set experts.count=4 --address local --backend tuned"
    " --cpus-per-trial 1 --gpus-per-trial 0 --wait-for-nodes --checkpoint-seconds 5"
    " --tracking-uri none": "name trials reused estimated_seconds core_seconds slots upper_bound "
    "list",
    "status released --out runs": "name started trials done running failed missing waiting epochs "
    "failures damaged problems",
    "score language.csv --message-column said --attributes a,b --where lang=x --symbols spaces"
    " --eos 0 --pad 9 --meaning-distance hamming --message-distance hamming --correlation pearson"
    " --sample 4 --seed 1": "n topsim posdis bosdis context_independence attributes topsim_n "
    "undefined",
    "compare scores.csv scores.csv --threshold 0.5": "overall rows columns mean_absolute_deviation "
    "relative_deviation threshold large_differences unmatched notices",
    "correlate scores.csv --exclude D --correlation pearson --heat-map map.png": "spearman "
    "spearman_p pearson pearson_p n rows missing_rows",
    "ratings assign ratings.csv --raters 2 --per-rater 1 --criterion style --points 7 --seed 1"
    " --system-column s --show c --out study": "packets key ratings",
    "ratings summarize ratings.csv --key key.csv --exclude bo --points 7 --rater-column r"
    " --item-column i --system-column s --criterion-column c --score-column v"
    " --means means.csv": "means counts flagged_raters flag_reasons excluded_raters",
}


@pytest.fixture
def files(tmp_path, monkeypatch):
    shutil.copytree(RELEASED / "store", tmp_path / "runs" / "store")
    shutil.copy(RELEASED / "released.yaml", tmp_path)
    texts = {
        "language.csv": "lang,a,b,said\nx,1,1,1 3 0\nx,1,2,1 4 0\nx,2,1,2 3 0\nx,2,2,2 4 0\n",
        "scores.csv": "system,x,y\nA,1,2\nB,2,5\nC,3,4\nD,9,1\n",
        "ratings.csv": "r,i,s,c,v\nal,1,A,style,7\nbo,2,B,style,3\n",
        "key.csv": "item,system\n1,A\n2,B\n",
    }
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def document(line):
    result = CliRunner().invoke(group, [*line.split(), "--json"], catch_exceptions=False)
    assert result.stdout, result.stderr
    return json.loads(result.stdout)


@pytest.mark.parametrize("name", FLAGS)
def test_every_command_has_its_flags(name):
    command = group
    for word in name.split():
        command = command.get_command(click.Context(command), word)
    flags = {flag for parameter in command.params for flag in parameter.opts}
    assert {f"--{flag}" for flag in FLAGS[name].split()} <= flags


@pytest.mark.parametrize("line", COMMANDS, ids=lambda line: " ".join(line.split()[:2]))
def test_every_command_gives_its_json_keys(files, line):
    assert set(COMMANDS[line].split()) <= set(document(line))


@pytest.mark.parametrize("module", IMPORTS)
def test_every_import(module):
    imported = pkgutil.resolve_name(f"ray_imitation{module}")
    assert [name for name in IMPORTS[module].split() if not hasattr(imported, name)] == []


def test_every_built_in_sweep():
    assert [load_sweep(name).name for name in SWEEPS.split()] == SWEEPS.split()


def test_the_sweep_file_still_names_the_stored_trials(files):
    plan = document("sweep released.yaml --dry-run")
    assert (plan["trials"], plan["reused"]) == (22, 21)
    assert [each["trial"] for each in plan["list"] if not each["stored"]] == [UNFINISHED]


@pytest.mark.parametrize(
    ("sweep", "out", "tables"),
    [("released", RELEASED, "tables"), ("paper-core", ROOT / "results", "paper-core")],
)
def test_the_frames_keep_their_columns_and_values(sweep, out, tables):
    results = load_results(sweep, out)
    for name in ("experts", "trials", "weights"):
        then = pd.read_csv(RELEASED / tables / f"{name}.csv", dtype={"trial": str})
        then = then.rename(columns={"population": "expert_set"})
        now = getattr(results, name)[then.columns].replace("", float("nan"))
        pd.testing.assert_frame_equal(now, then, check_dtype=False, rtol=1e-9)
    assert {"trial", "metric", "expert", "epoch", "value"} <= set(results.curves)


def test_the_released_checkpoint_resumes(files):
    store = Store("runs")
    planner = Planner(load_sweep("released.yaml"), store)
    spec = planner.resolve().specs[UNFINISHED]
    job = Job(**vars(planner.inputs_of(spec)), checkpoint=store.checkpoint(UNFINISHED))
    with store.writing():
        record = store.commit(spec.id, spec.label, finish(job))
    unbroken = pd.read_parquet(RELEASED / "unbroken_curves.parquet")
    resumed = pd.DataFrame(record.curves())[unbroken.columns]
    assert record.provenance.resumed_at == [12]
    pd.testing.assert_frame_equal(resumed[:2], unbroken[:2])
    # The last eight epochs round as this processor does.
    pd.testing.assert_frame_equal(resumed, unbroken, atol=0.02)
