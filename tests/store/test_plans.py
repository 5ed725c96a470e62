"""Each file gets its own plan or a refusal, and no plan or report is replaced in silence."""

import re
import shutil
import sys
from pathlib import Path

import pytest

from ray_imitation import InputError, load_results, run_sweep
from ray_imitation.store.catalog import load_plan
from ray_imitation.store.folder import Store

EASE_ONLY = {"selection": None, "later": None}  # 4 experts, and an imitator for each of 5 languages
NO_SENDERS = {"selection": {"role": "receiver"}, "later": None}  # and 6 Receivers
NO_STUDY = {"studies": EASE_ONLY | {"ease": None}}
FROM_FILES = {
    "world": {"from_file": "world.csv"},
    "experts": {"count": 0, "sources": {"use": "file", "path": "langs/*.csv"}},
    "studies": EASE_ONLY,
}

pytestmark = pytest.mark.filterwarnings("error")


def loaded(source, *overrides, out="runs"):
    return load_plan(source, Store(out), overrides)


def test_two_files_of_one_name_keep_their_own_plans_and_reports(lab):
    a, b = lab.write("a/exp.yaml", studies=EASE_ONLY), lab.write("b/exp.yaml", studies=NO_SENDERS)
    assert lab.plan(a) == ""
    assert "b/exp.yaml has not been run" in lab.run(f"status {b}", 1).output
    with pytest.raises(InputError, match=r"a/exp\.yaml"):
        load_results(b)
    (lab.out / "reports" / "exp").mkdir(parents=True)
    (lab.out / "reports" / "exp" / "report.html").write_text("of a")

    notice = lab.plan(b)
    kept = loaded(a).name
    assert "a/exp.yaml" in notice and f"'{kept}'" in notice and kept != "exp"
    assert (lab.out / "reports" / kept / "report.html").read_text() == "of a"
    assert [lab.json(f"status {each}")["done"] for each in (a, b, kept, "exp")] == [9, 15, 9, 15]
    assert kept in lab.run("status exp").stderr
    assert [len(load_results(each).trials) for each in (a, b)] == [5, 11]

    lab.plan(a)
    assert [lab.json(f"status {each}")["done"] for each in (a, b)] == [9, 15]
    assert len(Store("runs").names("sweeps")) == 3  # with `released`


def test_a_set_that_drops_trials_says_so_and_keeps_the_earlier_plan(lab):
    file = lab.write("exp.yaml", studies=NO_SENDERS)
    lab.plan(file)
    notice = lab.plan(file, "studies.selection=null")
    (earlier,) = re.findall(r"exp@\w+", notice)
    assert "6 of its finished trials" in notice
    status = lab.json(f"status {file}")
    assert (status["done"], status["earlier"]) == (9, {earlier: 6})
    assert len(load_results(earlier).trials) == 11
    assert lab.plan(file) == ""
    assert lab.json(f"status {file}")["earlier"] == {}


def test_a_file_gives_its_present_questions_under_the_last_sets(lab):
    lab.plan(lab.write("exp.yaml"), "analysis.ties=lowest", "studies.later=null")
    analysis, plots = {"ties": "split", "thresholds": 0.5}, {"p": {"x": "k", "y": "selection"}}
    file = lab.write("exp.yaml", analysis=analysis, plots=plots)
    plan = loaded(file)
    assert (plan.analysis.ties, plan.analysis.thresholds, list(plan.plots)) == (
        "lowest",
        [0.5],
        ["p"],
    )
    assert loaded("exp").analysis.thresholds == [0.99, 0.9]
    for source in (file, "exp"):
        assert loaded(source, "analysis.ties=split").analysis.ties == "split"
        with pytest.raises(InputError, match="only `sweep` can change experts"):
            loaded(source, "experts.count=9")
    with pytest.raises(InputError, match="thresholds"):
        loaded(lab.write("exp.yaml", analysis={"threshold": 0.5}))


def test_a_changed_file_gives_no_results_and_names_the_command_for_the_old_ones(lab):
    lab.plan(file := lab.write("exp.yaml", studies=EASE_ONLY))
    lab.write(file, studies=EASE_ONLY | {"ease": {"epochs": 21}})
    for command in ("status", "report"):
        message = lab.run(f"{command} {file}", 2).stderr
        assert "has changed since it was run: studies.ease.epochs" in message
    (old,) = re.findall(r"`ray-imitation report (.*?)`", message)
    assert lab.json(f"status {old}")["done"] == 9
    with pytest.raises(InputError, match="has changed"):
        load_results(file)


def test_an_edited_added_or_removed_data_file_is_a_change(lab):
    lab.language("langs/one.csv"), lab.language("langs/two.csv"), lab.language("world.csv")
    file = lab.write("exp.yaml", **FROM_FILES)
    lab.plan(file)
    for name in ("langs/two.csv", "world.csv", "langs/three.csv"):
        lab.language(name, shift=1)
        with pytest.raises(InputError, match=f"since it was run: {Path(name).name}"):
            loaded(file)
        lab.language(name)
    Path("langs/three.csv").unlink()
    assert len(loaded(file).experts) == 2
    Path("langs/two.csv").unlink()
    with pytest.raises(InputError, match=r"two\.csv"):
        loaded(file)


def test_a_plan_without_digests_is_checked_against_its_stored_languages(lab):
    lab.language("langs/one.csv"), lab.language("world.csv")
    lab.run(f"sweep {lab.write('exp.yaml', **FROM_FILES | NO_STUDY)} --tracking-uri none")
    store = Store("runs")
    body = store.read("sweeps/exp")
    body["origin"] = {key: body["origin"][key] for key in ("file", "overrides", "sources")}
    store.write("sweeps/exp", body)
    assert len(loaded("exp.yaml").experts) == 1
    lab.language("langs/one.csv", shift=1)
    with pytest.raises(InputError, match="since it was run: the language one"):
        loaded("exp.yaml")


def test_a_file_that_was_run_under_two_names_gives_the_later_run(lab):
    file = lab.write("exp.yaml", studies=NO_SENDERS)
    for name in ("exp", "other", "another", "exp"):
        lab.plan(file, f"name={name}")
        assert loaded(file).name == name


def test_plans_and_sources_name_no_folder_of_this_machine(lab, monkeypatch):
    monkeypatch.setenv("USER", "alice")
    world = lab.language("alice/my data/world.csv")
    lab.language("alice/my data/langs/one.csv"), lab.language("alice/my data/langs/two.csv")
    sources = {"use": "file", "path": f"{world.parent}/langs/*.csv"}
    file = lab.write("alice/exp.yaml", **FROM_FILES | {"experts": {"count": 0, "sources": sources}})
    lab.plan(lab.folder / file, f"world.from_file={world}")
    for path in (*lab.out.glob("store/sweeps/exp*"), *lab.out.glob("store/sources/**/*.yaml")):
        assert not re.search(f"alice|{lab.folder.parent}", path.read_text()), path
    assert len(loaded(file).experts) == 2
    lab.language(world, shift=1)
    with pytest.raises(InputError, match=r"world\.csv"):
        loaded(file)


def test_a_file_is_found_after_a_move_or_under_a_name_that_was_set(lab):
    lab.plan(lab.write("a/exp.yaml", studies=NO_SENDERS), "name=other", "studies.selection=null")
    assert loaded("a/exp.yaml").name == "other"
    Path("a").rename("moved")
    assert len(loaded("moved/exp.yaml").trials) == 5


def test_mappings_of_one_name_keep_their_own_plans(lab):
    mappings = [{"extends": "released.yaml", "studies": each} for each in (NO_SENDERS, EASE_ONLY)]
    for mapping in mappings:
        lab.plan(mapping)
    assert [len(loaded(each).trials) for each in mappings] == [11, 5]
    with pytest.raises(InputError, match="has not been run"):
        loaded({"extends": "smoke"})


def test_a_released_plan_is_found_by_its_settings(lab):
    assert loaded("released.yaml").name == "released"
    as_it_was = Store("runs").read("sweeps/released")["settings"]
    assert "initial_weights" not in str(as_it_was)
    assert len(loaded(as_it_was).trials) == 18
    with pytest.raises(InputError, match="has not been run"):
        loaded(lab.write("another.yaml", name="released", studies=EASE_ONLY))


@pytest.mark.parametrize("harm", ["retrained", "deleted"])
def test_status_and_results_agree_when_an_expert_has_changed(lab, harm):
    lab.plan(file := lab.write("exp.yaml", studies=EASE_ONLY))
    folder = lab.retrain_elsewhere(lab.out)
    if harm == "deleted":
        shutil.rmtree(lab.out / "store" / "trials" / folder)
    status = lab.json(f"status {file}", 1)
    assert (status["done"], status["missing"]) == (7, 2)
    assert "another language" in lab.run(f"status {file}", 1).stdout
    with pytest.warns(UserWarning) as caught:
        results = load_results(file)
    assert "2 of the 9 trials" in " ".join(str(each.message) for each in caught)
    assert (results.info.done, len(results.trials)) == (7, 4)


@pytest.mark.sweep
@pytest.mark.filterwarnings("default")
def test_the_kept_sources_name_the_same_trials_when_the_files_are_gone(lab):
    plugin = Path(__file__).parents[2] / "sweeps" / "example_plugin.py"
    Path("a/losses").mkdir(parents=True)
    shutil.copy(plugin, "a/losses/mine.py")
    Path("a/base.yaml").write_text("extends: ../released.yaml  # why, in my words\n")
    ease = {"objective": "losses.mine:generalized_cross_entropy", "mixtures": "even", "epochs": 9}
    file = lab.write("a/exp.yaml", extends="base.yaml", studies=EASE_ONLY | {"ease": ease})
    flags = {"in_process": True, "tracking_uri": "none", "quiet": True}
    assert run_sweep(file, overrides=["studies.ease.epochs=2"], **flags).trained == 1

    Path("a/losses/mine.py").write_text("raise SystemExit")
    with pytest.raises(InputError, match=r"losses/mine\.py"):
        loaded(file)
    assert "losses.mine" not in sys.modules

    shutil.rmtree("a")
    (kept,) = (Path(one["sources"]) for one in lab.json("store list")["sweeps"] if one["sources"])
    again = lab.json(f"sweep {kept} --dry-run")
    assert (again["trials"], again["reused"]) == (5, 5)
    assert "in my words" in (kept.parent / "as-written" / "2-base.yaml").read_text()
