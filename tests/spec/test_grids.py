"""Grids as people write them."""

import json

import numpy as np
import pytest

from ray_imitation import InputError
from ray_imitation.planning.planner import Planner
from ray_imitation.spec.grid import load_sweep
from ray_imitation.store.folder import Store
from tests.support.trials import smoke_with

PAIRS = [{"vocab_size": 4, "message_length": 6}, {"vocab_size": 8, "message_length": 4}]


def planned(tmp_path, **sections):
    planner = Planner(smoke_with(**sections), Store(tmp_path))
    found = planner.resolve(strict=True)
    return found.experts, found.rows + found.waiting, planner.notices


def settings(sweep, *names):
    return [tuple(each.columns[name] for name in names) for each in sweep.expert_sets]


def test_settings_that_go_together_merge_over_what_is_inherited(tmp_path):
    experts, rows, _ = planned(tmp_path, agents=PAIRS)
    assert len(experts) + len(rows) == 24
    sweep = load_sweep({"extends": "smoke", "agents": PAIRS}, ["agents.hidden_size=[8, 12]"])
    assert settings(sweep, "vocab_size", "message_length", "hidden_size", "embedding_size") == [
        (4, 6, 8, 16), (4, 6, 12, 16), (8, 4, 8, 16), (8, 4, 12, 16),
    ]  # fmt: skip
    assert set(sweep.expert_sets[0].axes) == {"vocab_size", "message_length", "hidden_size"}


def test_a_list_over_a_list_replaces_it_or_is_crossed_with_it():
    def over(mappings):
        sweep = load_sweep(
            {"extends": "smoke", "agents": PAIRS}, [f"agents={json.dumps(mappings)}"]
        )
        return settings(sweep, "vocab_size", "message_length", "hidden_size")

    assert over([{"vocab_size": 5, "message_length": 3}]) == [(5, 3, 16)]
    assert set(over([{"hidden_size": 8}, {}])) == {(4, 6, 8), (4, 6, 16), (8, 4, 8), (8, 4, 16)}
    with pytest.raises(InputError, match="message_length, vocab_size go together"):
        over([{"vocab_size": 6}])


def test_a_populations_control_survives_a_change_to_the_imitation():
    own = {"imitate": [None, {"objective": "reinforce"}]}
    sweep = load_sweep({"populations": {"p": own}}, ["populations.p.imitate.epochs=5"])
    assert [each.imitation_epochs for each in sweep.populations[0].schedules] == [0, 5]


def test_a_populations_setting_that_has_no_effect_is_empty():
    own = {"replace": {"who": ["nobody", "oldest"], "roles": ["sender", "both"]}, "warm_up": 10}
    (population,) = smoke_with(populations={"p": own}).populations
    found = [
        (each.columns["replace_roles"], each.columns["warm_up"]) for each in population.schedules
    ]
    assert found == [(None, None), ("sender", None), ("both", 10)]


def test_among_chooses_the_first_generations_experts(tmp_path):
    own = {"role": "sender", "among": {"first": "e01"}, "generations": 2, "seeds": 3}
    _, rows, _ = planned(tmp_path, studies={"selection": own, "ease": None})
    assert [row.columns["generation"] for row in rows].count(2) == 2 * 3


def test_a_studys_settings_go_together_too(tmp_path):
    training = [{"learning_rate": 0.1, "batch_size": 48}, {"learning_rate": 0.02}]
    _, rows, _ = planned(tmp_path, studies={"ease": {"training": training}, "selection": None})
    found = {(row.spec.training.learning_rate, row.spec.training.batch_size) for row in rows}
    assert found == {(0.1, 48), (0.02, 24)}


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ({"log_range": [1e-3, 1e-1], "count": 3}, [0.001, 0.01, 0.1]),
        ({"range": [0.1, 0.5], "count": 5}, [0.1, 0.2, 0.3, 0.4, 0.5]),
        ([0.7, {"range": [0.3, 0.1], "count": 2}], [0.7, 0.3, 0.1]),
    ],
)
def test_a_range_is_exactly_the_list_that_one_would_write(written, expected):
    assert settings(smoke_with(training={"learning_rate": written}), "learning_rate") == [
        (each,) for each in expected
    ]


def test_ranges_of_whole_numbers_of_options_and_under_set():
    objective = {"use": "reinforce", "entropy_coeff": {"range": [0, 1], "count": 3}}
    written = {"agents": {"hidden_size": {"log_range": [8, 32], "count": 2}}}
    written |= {"extends": "smoke", "studies": {"ease": {"objective": objective}}}
    sweep = load_sweep(written, ["agents.hidden_size.count=3"])
    assert settings(sweep, "hidden_size") == [(8,), (16,), (32,)]
    options = [each.options for each in sweep.studies[1].objectives]
    assert options == [{}, {"entropy_coeff": 0.5}, {"entropy_coeff": 1}]


def test_exclude_takes_out_sets_of_experts_and_single_trials(tmp_path):
    exclude = [
        {"vocab_size": 8, "learning_rate": 0.1},
        {"role": "receiver", "entropy_coeff": 0.1, "message_length": [6, 7]},
        {"k": 7},
    ]
    training = {"learning_rate": {"log_range": [1e-2, 1e-1], "count": 2}}
    experts, rows, notices = planned(tmp_path, agents=PAIRS, training=training, exclude=exclude)
    assert (len(experts), len(rows)) == (3 * 4, 3 * 8 - 2)
    assert notices == ["exclude: entry 3 (k) matches no trial."]


def test_set_gives_an_option_to_the_listed_objectives_that_take_it():
    sweep = load_sweep("headline", ["studies.sender_selection.objective.entropy_coeff=0.5"])
    found = [(each.use, each.options) for each in sweep.studies[0].objectives]
    assert found == [("supervised", {}), ("reinforce", {"entropy_coeff": 0.5})]
    assert sweep.notices == ()


def test_set_says_when_it_adds_a_study():
    sweep = load_sweep("headline", ["studies.sender_selectoin.seeds=3"])
    (notice,) = sweep.notices
    assert len(sweep.studies) == 2
    assert "adds 'sender_selectoin'" in notice
    assert "Did you mean 'sender_selection'?" in notice


def test_merge_keys_that_multiply_are_refused_before_they_are_expanded(tmp_path):
    lines = [f"a{n}: &a{n} {{<<: [{', '.join([f'*a{n - 1}'] * 9)}]}}" for n in range(1, 12)]
    (path := tmp_path / "mine.yaml").write_text("\n".join(["a0: &a0 {x: 1}", *lines]))
    with pytest.raises(InputError, match="more than 100,000 values"):
        load_sweep(path)


def test_a_search_draws_one_value_from_each_eighth_of_a_range():
    def drawn(seed):
        study = {"training": {"learning_rate": {"log_range": [1e-4, 1]}}}
        study |= {"agents": {"hidden_size": {"range": [8, 64]}}}
        study |= {"search": {"maximize": "sol", "samples": 8, "seed": seed}}
        points = [
            each.overrides[0] for each in smoke_with(studies={"ease": study}).studies[1].candidates
        ]
        assert all(type(point["agents", "hidden_size"]) is int for point in points)
        return [point["training", "learning_rate"] for point in points]

    assert sorted((np.log10(drawn(0)) + 4) * 2 // 1) == list(range(8))
    assert drawn(0) == drawn(0) != drawn(1)


def test_among_and_shares(tmp_path):
    study = {"role": "sender", "objective": "supervised", "shares": [[1, 1], [0.7, 0.3]]}
    study["among"] = {"first": "noise0.1-s0", "last": "noise0.5-s0"}
    experts = {"count": 0, "sources": {"use": "synthetic", "noise": [0, 0.1, 0.3, 0.5, 0.9]}}
    studies = {"selection": study, "ease": None}
    _, (equal, unequal), _ = planned(tmp_path, experts=experts, studies=studies)
    del study["shares"]
    assert equal.spec.id == planned(tmp_path, experts=experts, studies=studies)[1][0].spec.id
    low, high = unequal.mixture.members
    assert (low.name, high.name) == ("noise0.5-s0", "noise0.1-s0")
    by_language = dict(zip(unequal.spec.languages, unequal.spec.shares, strict=True))
    assert by_language == {low.language: 0.7, high.language: 0.3}
    assert [row.columns["top_share"] for row in (equal, unequal)] == [0.5, 0.3]


def study(**keys):
    return {"studies": {"selection": keys}}


def population(**keys):
    return {"populations": {"own": keys}}


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"agents": []}, "agents: the list is empty"),
        (
            {"agents": [{"vocab_sise": 3}]},
            "agents.vocab_sise: unknown key. Did you mean 'vocab_size'",
        ),
        ({"training": {"learning_rate": {"range": [1, 2]}}}, "learning_rate.count: say how many"),
        ({"training": {"learning_rate": {"log_range": [0, 1], "count": 3}}}, "must be above 0"),
        ({"training": {"learning_rate": {"range": [1, 2], "cuont": 3}}}, "Did you mean 'count'"),
        ({"training": {"batch_size": {"range": [0, 2], "count": 3}}}, "training.batch_size: must"),
        ({"training": {"batch_size": {"range": [1, 2], "count": 10**9}}}, "batch_size.count: must"),
        ({"exclude": [{"vocab": 6}]}, "exclude.vocab: .* Did you mean 'vocab_size'"),
        ({"exclude": [{"vocab_size": 6}]}, "leaves no set of experts"),
        ({"experts": {"length_cost": 0.1}}, "length_cost: needs"),
        (study(objective={"q": 1}), "objective.q: none of those listed"),
        (study(shares=[0.2, 0.3, 0.5]), r"mixtures have \[2\] experts, and the lists \[3\]"),
        (study(shares=[1, 0]), "selection.shares: must be greater than 0"),
        (study(among={"first": "e9"}), "among.first: there is no expert 'e9'"),
        (study(among={"first": "e02", "last": "e01"}), "'e02' comes after 'e01'"),
        (study(role="receiver", probe={"epochs": 3}), "only a Sender has a language"),
        (study(search={"maximize": "sol"}), "nothing to search"),
        (study(search={"samples": 3}), "one of `maximize` and `minimize`"),
        (
            study(search={"maximize": "selektion"}, training={"learning_rate": {"range": [1, 2]}}),
            "Did you mean 'selection'",
        ),
        (population(size=51), "own.size: must be less than or equal to 50"),
        (population(replace={"who": "eldest"}), "own.replace.who: must be 'oldest'"),
        (population(replace={"who": "nobody"}, imitate={"epochs": 1}), "no newcomers to imitate"),
        (population(play=0), "a round needs an epoch"),
        (population(play=10**6), "epochs in all"),
        ({"populations": {"ease": {"size": 1}}}, "a study has this name too"),
    ],
)
def test_a_mistake_is_refused_with_its_key(tmp_path, sections, message):
    with pytest.raises(InputError, match=message):
        planned(tmp_path, **sections)
