"""A user's contrasts and plots, against SciPy's tests."""

from dataclasses import replace
from itertools import product
from math import nan
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from ray_imitation import InputError
from ray_imitation.analysis.findings import findings
from ray_imitation.analysis.publishing import write_report
from ray_imitation.analysis.questions.columns import check_questions
from ray_imitation.analysis.questions.plots import plot_for
from ray_imitation.spec.questions import ContrastSection, PlotSection
from ray_imitation.store.plan import Plan
from tests.support.generated_results import SV, Sweep, nested, rf

RF, SUPERVISED = {"objective": "reinforce", "entropy_coeff": 0.1}, {"objective": "supervised"}


@pytest.fixture(scope="module")
def results():
    sweep = Sweep(curves=True)

    def values(row):
        return {"selection": 0.3 * (row["objective"] == "reinforce") + sweep.noise(0.1)}

    for vocab, length in ((4, 6), (8, 4)):
        axes = {"vocab_size": vocab, "message_length": length}
        names = sweep.add_experts(20, f"vocab_size={vocab}", prefix=f"v{vocab}-", **axes)
        sweep.add_trials(nested(names, 2, vocab + 1), [SV, rf(0), rf(0.1)], values, 2, **axes)
    sweep.add_trials(nested(names, 3, 4), [rf(0.1)], values, **axes)
    sweep.add_trials(nested(names, 2, 3), [rf(1)], values, epochs=50, study="short", **axes)
    sweep.add_trials(
        nested(names, 2, 3), [rf(0.1)], values, 3, kept_for_result=True, study="search", **axes
    )
    return sweep.results(axes=("vocab_size", "message_length"))


def means(results, query):
    trials = results.trials.query(f"not kept_for_result and k == 2 and {query}")
    return trials.groupby("mixture")["selection"].mean()


def bounds(frame):
    (row,) = frame[["estimate_low", "estimate_high"]].to_numpy()
    return pytest.approx(tuple(row))


def test_a_contrast_is_paired_and_has_a_row_for_each_setting(results):
    found = results.contrast(
        "selection", RF | {"entropy_coeff": [0, 0.1]}, SUPERVISED, expect="negative"
    )
    assert found[["vocab_size", "n", "verdict"]].to_numpy().tolist() == [
        [4, 5, "contradicted"],
        [8, 9, "contradicted"],
    ]
    sides = (
        means(results, f"vocab_size == 8 and {q}")
        for q in ("entropy_coeff < 1", "objective == 'supervised'")
    )
    assert tuple(stats.ttest_rel(*sides).confidence_interval()) == bounds(found[1:])


def test_other_experts_are_compared_as_in_welchs_test(results):
    found = results.contrast("selection", {"vocab_size": 4}, {"vocab_size": 8}, RF | {"k": 2})
    sides = (means(results, f"vocab_size == {size} and entropy_coeff == 0.1") for size in (4, 8))
    assert tuple(stats.ttest_ind(*sides, equal_var=False).confidence_interval()) == bounds(found)
    assert (found["verdict"][0], found["paired_by"][0]) == ("", "")
    assert "also differ in message_length (6 against 4)" in found["notes"][0]


def test_sizes_are_paired_by_their_end_experts(results):
    found = results.contrast("selection", {"k": 2}, {"k": 3}, RF | {"vocab_size": 8})
    pairs = means(results, "vocab_size == 8 and entropy_coeff == 0.1")[:4]
    expected = stats.ttest_rel(pairs, results.trials.query("k == 3")["selection"])
    assert tuple(expected.confidence_interval()) == bounds(found)


@pytest.mark.parametrize(
    ("question", "message"),
    [
        (("selction", RF), "no column 'selction'. Did you mean 'selection'"),
        (("role", RF), "'role' is not a column of numbers"),
        (
            ("selection", RF | {"entropy_coeff": [0, 0.2]}),
            "entropy_coeff = 0.2 among those with that objective; there is 0, 0.1, 1",
        ),
        (
            ("selection", {"objective": "reinforce"}, SUPERVISED),
            r"`of` mixes .* entropy_coeff \(0, 0.1\)",
        ),
        (
            ("selection", RF | {"entropy_coeff": 1}, SUPERVISED),
            r"also differ in epochs \(50 against 200\)",
        ),
        (("selection", RF | {"k": [2, 3]}), "k are never averaged"),
        (("selection", {"study": "search"}), "kept_for_result"),
        (("sol", RF), "has a value for sol"),
        (("selection", RF, None, None, "big"), "expect"),
    ],
)
def test_a_faulty_contrast_names_the_columns(results, question, message):
    with pytest.raises(InputError, match=message):
        results.contrast(*question)


def test_censored_times_have_no_mean():
    sweep = Sweep()
    alone = [[name] for name in sweep.add_experts(9)]
    rows = sweep.add_trials(alone, [SV, rf(0.1)], lambda row: {"t99": 50 + sweep.noise(1)})
    rows[1]["t99"] = nan
    (row,) = sweep.results().contrast("t99", RF, SUPERVISED, expect="positive").to_dict("records")
    assert np.isnan(row["estimate"]) and row["verdict"] == "inconclusive"
    assert "censored" in row["reason"]


def test_a_plot_has_the_intervals_over_mixtures_and_pools_no_setting(results):
    asked = PlotSection(y="selection", x="entropy_coeff", where={"study": "study", "k": 2})
    small, large = plot_for(results, asked).rows
    assert "vocab size = 8" in large.heading and "vocab size = 4" in small.heading
    reinforced, supervised = large.panels[0].series
    for series, query in (
        (reinforced, "entropy_coeff == 0.1"),
        (supervised, "objective == 'supervised'"),
    ):
        expected = stats.ttest_1samp(means(results, f"vocab_size == 8 and {query}"), 0)
        assert list(series.x) == [0, 0.1]
        assert [end[1] for end in series.bounds] == pytest.approx(expected.confidence_interval())


@pytest.mark.sweep
def test_a_plot_from_python_is_a_figure(results):
    figure = results.plot("selection", "epoch", color="objective", where={"vocab_size": 4})
    lines = figure.axes[0].lines
    assert len(lines) == 3
    expected = means(results, "vocab_size == 4 and objective == 'supervised'").mean()
    assert lines[2].get_ydata()[-1] == pytest.approx(expected, abs=0.01)


@pytest.fixture(scope="module")
def populations():
    random = np.random.default_rng(0)
    designs = (
        ("plain", "none", nan),
        ("newcomers", "supervised", 30),
        ("newcomers", "reinforce", 30),
    )
    rows = [
        (
            f"{study}{objective}{seed}",
            study,
            seed,
            objective,
            at,
            epochs,
            seed + at * (study != "plain") + random.normal(0, 0.1),
        )
        for (study, objective, epochs), seed, at in product(designs, range(3), range(4))
    ]
    rounds = pd.DataFrame(
        rows, columns=["trial", "study", "seed", "objective", "round", "imitate_epochs", "topsim"]
    ).assign(generalization_object_accuracy=np.nan, agreement=np.nan, cross_play=np.nan)
    contrast = ContrastSection(
        metric="topsim", of={"objective": "reinforce"}, minus={"study": "plain"}, expect="positive"
    )
    questions = {
        "contrasts": {"gain": contrast},
        "plots": {"course": PlotSection(y="topsim", x="round", color="objective")},
    }
    return replace(
        Sweep().results(round_design=("objective", "imitate_epochs"), **questions), rounds=rounds
    )


def test_populations_are_paired_by_seed_on_their_last_round(populations):
    last = populations.rounds.query("round == 3").pivot(
        index="seed", columns="objective", values="topsim"
    )
    question = ("topsim", {"study": "newcomers", "objective": "reinforce"}, {"study": "plain"})
    found = populations.contrast(*question, expect="positive")
    assert tuple(stats.ttest_rel(last["reinforce"], last["none"]).confidence_interval()) == bounds(
        found
    )
    assert (found["verdict"][0], found["unit"][0]) == ("supported", "seed")
    assert (
        populations.contrast(*question, {"seed": 0}, "positive")["reason"][0]
        == "fewer than 3 seeds"
    )
    with pytest.raises(InputError, match=r"mixes trials that differ in objective"):
        populations.contrast("topsim", {"study": "newcomers"}, {"study": "plain"})
    (strip,) = plot_for(populations, populations.info.plots["course"]).rows
    band = {series.label: series.bounds for series in strip.panels[0].series}["none"]
    assert [end[-1] for end in band] == pytest.approx(
        stats.ttest_1samp(last["none"], 0).confidence_interval()
    )


@pytest.mark.sweep
def test_a_sweep_of_populations_alone_gets_a_report(populations, tmp_path):
    page = write_report(populations, tmp_path).read_text("utf-8")
    assert page.index("gain: topsim") < page.index("Not tested by this sweep")
    assert len(pd.read_csv(tmp_path / "tables/rounds.csv")) == 36
    assert list(pd.read_csv(tmp_path / "tables/contrasts.csv")["verdict"]) == ["supported"]
    assert (tmp_path / "figures/course.png").exists()
    (first, _), (_, means), (last, _) = findings(populations)
    assert len(means) == 3
    assert first.startswith("gain: topsim") and "does not test: 1, 2, 3" in last
    write_report(Sweep().results(), tmp_path)
    assert not (tmp_path / "figures/course.png").exists()


def test_a_misspelt_column_is_refused_before_training():
    options, spec = {"reward": "symbol", "k": 2}, SimpleNamespace(stage="imitation")
    planned = [SimpleNamespace(spec=spec, columns={"shares": "1"}, options=options)]
    good = {"metric": "t99", "of": {"reward": "symbol", "objective_k": 2, "shares": "1"}}
    check_questions(Plan(name="x", contrasts={"mine": good}), planned)
    with pytest.raises(InputError, match=r"contrasts.mine: .*Did you mean 'reward'"):
        check_questions(Plan(name="x", contrasts={"mine": good | {"minus": {"rewad": 1}}}), planned)
