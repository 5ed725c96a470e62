"""Every form of a language gives the same values, or a message that names the cause."""

from itertools import product
from math import isnan

import numpy as np
import pandas as pd
import pytest

from ray_imitation import InputError
from ray_imitation.metrics import (
    UndefinedMeasureWarning,
    bosdis,
    context_independence,
    posdis,
    topsim,
)
from ray_imitation.metrics.summary import measure_language

MEASURES = (topsim, posdis, bosdis, context_independence)
RANDOM = np.random.default_rng(0)
MEANINGS = np.array(list(product(range(3), range(4), range(2))))
MESSAGES = np.hstack([MEANINGS[:, :2], RANDOM.integers(5, size=(24, 2))]) + 1
RAGGED = [row[: 1 + at % 4] for at, row in enumerate(MESSAGES.tolist())]
ONE_HOTS = np.eye(5)[MEANINGS]


def measured(meanings=MEANINGS, messages=MESSAGES, **marks):
    return [measure(meanings, messages, **marks) for measure in MEASURES]


MEANING_FORMS = {
    "lists": MEANINGS.tolist(),
    "floats": MEANINGS.astype(float),
    "labels": [[f"value {value}" for value in row] for row in MEANINGS],
    "frame": pd.DataFrame(MEANINGS),
    "one-hot matrices": ONE_HOTS,
    "joined one-hots": ONE_HOTS.reshape(24, -1),
    "boolean one-hots": ONE_HOTS.reshape(24, -1).astype(bool),
    "value 0 unused": np.eye(5, dtype=int)[MEANINGS + 1].reshape(24, -1),
    "unequal blocks": pd.get_dummies(pd.DataFrame(MEANINGS), columns=[0, 1, 2]),
    "some one-hot": pd.get_dummies(pd.DataFrame(MEANINGS), columns=[0]),
}
MESSAGE_FORMS = {
    "words": ["".join(map(str, row)) for row in MESSAGES],
    "spaced": [" ".join(map(str, row)) for row in MESSAGES + 7],
    "series": pd.Series(["".join(map(str, row)) for row in MESSAGES]),
    "one-hot matrices": np.eye(6)[MESSAGES],
    "negative": MESSAGES - 3,
}


@pytest.mark.parametrize("form", MEANING_FORMS)
def test_forms_of_meanings(form):
    assert measured(meanings=MEANING_FORMS[form]) == pytest.approx(measured())


@pytest.mark.parametrize("form", MESSAGE_FORMS)
def test_forms_of_messages(form):
    assert measured(messages=MESSAGE_FORMS[form]) == pytest.approx(measured())


def test_many_numbered_values_are_categories():
    meanings = np.random.default_rng(0).integers(100, size=(300, 2))
    assert topsim(meanings, meanings, message_distance="hamming") == pytest.approx(1)


def test_tensors():
    import torch

    meanings, messages = torch.tensor(ONE_HOTS, requires_grad=True), torch.tensor(MESSAGES)
    assert measured(meanings.flatten(1), messages) == pytest.approx(measured())
    assert measured(list(meanings), [list(row) for row in messages]) == pytest.approx(measured())


@pytest.mark.parametrize("name", ["euclidean", "cosine"])
@pytest.mark.parametrize("meanings", [ONE_HOTS, ONE_HOTS.reshape(24, -1)], ids=["3-D", "2-D"])
def test_vector_distances_on_one_hots_rank_as_hamming(meanings, name):
    expected = topsim(MEANINGS, MESSAGES)
    assert topsim(meanings, MESSAGES, meaning_distance=name) == pytest.approx(expected)


def test_yes_or_no_attributes_are_not_taken_for_one_hots():
    bits = np.array([[a, 1 - a, b, c] for a, b, c in product(range(2), repeat=3)])
    assert measured(bits, MESSAGES[:8]) == pytest.approx(measured(bits + 2, MESSAGES[:8]))


def test_symbols_after_the_end_mark_are_ignored():
    ended = np.array([[*row, 0, *RANDOM.integers(6, size=4 - len(row))] for row in RAGGED])
    expected = pytest.approx(measured(messages=RAGGED))
    assert measured(messages=ended, eos=0) == expected
    assert measured(messages=["".join(map(str, row)) for row in ended], eos=0) == expected
    assert measured(messages=ended) != expected


def test_a_summary_ends_at_the_end_symbol():
    ended = np.array([[*row, 0, *RANDOM.integers(6, size=4 - len(row))] for row in RAGGED])
    values, _ = measure_language(MEANINGS, ended, eos=0)
    assert [values[each.__name__] for each in MEASURES] == measured(messages=RAGGED)
    assert values["mean_length"] == 2.5


def test_padding_is_stripped_from_either_end():
    right = [row + [-1] * (4 - len(row)) for row in RAGGED]
    left = [[-1] * (4 - len(row)) + row for row in RAGGED]
    for padded in (left, right):
        assert measured(messages=padded, pad=-1) == pytest.approx(measured(messages=RAGGED))


@pytest.mark.parametrize("meanings", [[0, 0, 1, 1], [[0], [0], [1], [1]], ["x", "x", "y", "y"]])
def test_a_single_attribute(meanings):
    messages = ["a", "a", "b", "b"]
    assert topsim(meanings, messages, meaning_distance="hamming") == pytest.approx(1)
    assert context_independence(meanings, messages) == pytest.approx(1)
    for measure in (posdis, bosdis):
        with pytest.warns(UndefinedMeasureWarning, match="only one"):
            assert isnan(measure(meanings, messages))


@pytest.mark.parametrize("measure", MEASURES)
@pytest.mark.parametrize(
    ("meanings", "messages", "reason"),
    [
        ([], [], "at least"),
        (MEANINGS[:1], MESSAGES[:1], "at least"),
        (MEANINGS, ["ab"] * 24, "same message"),
        (MEANINGS, [[]] * 24, "same message"),
        ([[2, 3]] * 24, MESSAGES, "meaning"),
    ],
)
def test_undefined_values_are_nan_with_a_reason(measure, meanings, messages, reason):
    with pytest.warns(UndefinedMeasureWarning, match=reason):
        assert isnan(measure(meanings, messages))


@pytest.mark.parametrize("measure", MEASURES)
@pytest.mark.parametrize(
    ("meanings", "messages", "cause"),
    [
        (MEANINGS, MESSAGES[:-1], "24 meanings but 23 messages"),
        ([[1, 2], [1], [2, 2]], ["a", "b", "c"], "the same attributes"),
        ([[1, 2], [1, None], [2, 2]], ["a", "b", "c"], "Row 1: .* missing"),
        (MEANINGS[:3], ["a", [1, 2], "c"], "only strings, or only rows"),
        (RANDOM.normal(size=(24, 2)), MESSAGES, "may be quantities"),
        (MEANINGS, RANDOM.random((24, 4)), "argmax"),
        (MEANINGS, RANDOM.random((24, 4, 5)), "argmax"),
        (MEANINGS[:3], ["1 2", "2 1", "12"], "unclear what a symbol is"),
        (MEANINGS[:3], [["1 2"], ["2 1"], ["1 1"]], "one column"),
        (MEANINGS[:3], "abc", "one row per object"),
        (MEANINGS[:3], ["a" * 1001, "b", "c"], "limits"),
    ],
)
def test_bad_input_names_its_cause(measure, meanings, messages, cause):
    with pytest.raises(InputError, match=cause):
        measure(meanings, messages)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"correlation": "pearsons"}, "Did you mean 'pearson'"),
        ({"message_distance": "edit"}, "Unknown message_distance"),
        ({"meaning_distance": lambda a, b: np.nan}, "NaN or infinite"),
        ({"sample": 2}, "at least 3"),
        ({"pad": 1}, "give it as eos"),
    ],
)
def test_bad_options_name_their_cause(options, cause):
    with pytest.raises(InputError, match=cause):
        topsim(MEANINGS, MESSAGES, **options)


@pytest.mark.parametrize(("objects", "name"), [(200_001, "hamming"), (6_001, "euclidean")])
@pytest.mark.sweep
def test_too_many_objects_are_refused_with_the_way_out(objects, name):
    table = np.random.default_rng(0).integers(5, size=(objects, 2))
    with pytest.raises(InputError, match="Use a sample"):
        topsim(table, table, meaning_distance=name)
    assert topsim(table, table, meaning_distance=name, sample=100) > 0
