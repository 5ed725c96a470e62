"""The stored replication, the shipped experts and the documented figures agree."""

import runpy
import shutil
from dataclasses import astuple
from pathlib import Path

import numpy as np
import pytest

from ray_imitation.analysis.claims import CLAIMS, decide
from ray_imitation.analysis.units import build_units
from ray_imitation.game.world import training_objects
from ray_imitation.metrics import topsim
from ray_imitation.planning.expert_sources import import_experts
from ray_imitation.spec.grid import load_sweep

ROOT = Path(__file__).parents[2]
REFRESH = runpy.run_path(str(ROOT / "docs" / "refresh_replication.py"))


@pytest.fixture(scope="module")
def results():
    return REFRESH["stored_results"]()


def test_the_documented_figures_are_the_stored_ones(results, launcher):
    shutil.copytree(ROOT / "results" / "store", launcher.out / "store")
    launcher.run("report", "paper-core", status=int(results.info.done < results.info.planned))
    for page in REFRESH["PAGES"]:
        text = page.read_text(encoding="utf-8")
        assert "<!-- end -->" in text
        assert REFRESH["refreshed"](page, results, launcher.out / "reports" / "paper-core") == text


@pytest.mark.sweep
def test_the_known_answers(results):
    units = build_units(results)
    main, coeff, size = (decide(CLAIMS[number - 1], units) for number in (3, 4, 7))
    three = next(each for each in main.elsewhere if each.k == 3)
    found = [
        astuple(each.evidence.estimate)[:3] for each in (*main.findings, three, *coeff.findings)
    ]
    expected = [(0.411, 0.090, 0.732), (0.194, -0.054, 0.442), (0.307, 0.007, 0.606)]
    np.testing.assert_allclose(found, expected, atol=5e-4)
    assert [each.verdict for each in (main, coeff, size)] == [
        "supported",
        "supported",
        "inconclusive",
    ]
    assert coeff.fragile


def test_the_stored_results_are_whole_and_small(results, launcher):
    shutil.copytree(ROOT / "results" / "store", launcher.out / "store")
    reused = launcher.run("sweep", "replication", "--dry-run", "--json").json["reused"]
    shared = len(results.experts) + (results.trials["study"] == "ease_supervised").sum()
    trials = ROOT / "results" / "store" / "trials"
    assert len(list(trials.iterdir())) == results.info.done + reused - shared
    kept = [path for path in trials.glob("*/*") if path.suffix != ".safetensors"]
    assert sum(path.stat().st_size for path in kept) < 20e6


def test_the_shipped_experts_are_those_of_paper(results):
    expert_set = load_sweep("headline").expert_sets[0]
    shipped = import_experts(expert_set, [])
    planned = load_sweep("paper").expert_sets[0].expert_specs()
    assert [expert.origin.id for expert in shipped] == [spec.id for spec in planned]
    assert [expert.summary.values["topsim"] for expert in shipped] == results.experts[
        "topsim"
    ].tolist()
    measured = topsim(training_objects(expert_set.world), shipped[0].language.messages)
    assert measured == pytest.approx(shipped[0].summary.values["topsim"])


def test_paper_and_headline_reuse_the_stored_trials(results, launcher):
    shutil.copytree(ROOT / "results" / "store", launcher.out / "store")
    paper, headline = (
        launcher.run("sweep", name, "--dry-run", "--json").json for name in ("paper", "headline")
    )
    assert paper["reused"] == results.info.done
    assert headline["reused"] == headline["trials"]
