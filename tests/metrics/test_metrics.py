"""The measures against brute force, published values and cases worked by hand."""

import csv
import subprocess
import sys
from collections import Counter
from itertools import combinations, product
from math import isnan, log2
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz.distance import Levenshtein
from scipy import stats
from scipy.spatial import distance

from ray_imitation.metrics import bosdis, context_independence, posdis, topsim
from ray_imitation.metrics.summary import measure_language, measure_topsim, position_information

GRID = np.array(list(product(range(4), repeat=3)))


def edit_distance(one, other):
    row = list(range(len(other) + 1))
    for i, a in enumerate(one, start=1):
        above, row = row, [i]
        for j, b in enumerate(other, start=1):
            row.append(min(above[j] + 1, row[-1] + 1, above[j - 1] + (a != b)))
    return row[-1]


def mismatches(one, other):
    return sum(a != b for a, b in zip(one, other, strict=False)) + abs(len(one) - len(other))


def normalized(one, other):
    return edit_distance(one, other) / max(len(one), len(other), 1)


def brute_topsim(meanings, messages, left=mismatches, right=edit_distance, kind="spearman"):
    x = [left(*pair) for pair in combinations(meanings, 2)]
    y = [right(*pair) for pair in combinations(messages, 2)]
    return getattr(stats, f"{kind}r")(x, y).statistic


def brute_gap(meanings, features):
    def entropy(values):
        return stats.entropy(list(Counter(values).values()))

    gaps = []
    for feature in (feature for feature in features if len(set(feature)) > 1):
        information = sorted(
            entropy(feature) + entropy(values) - entropy(zip(feature, values, strict=True))
            for values in zip(*meanings, strict=True)
        )
        gaps.append((information[-1] - information[-2]) / entropy(feature))
    return np.mean(gaps)


def brute_context_independence(meanings, messages):
    concepts = sorted({concept for meaning in meanings for concept in enumerate(meaning)})
    counts = np.zeros((len(concepts), 1 + max(max(message, default=0) for message in messages)))
    for meaning, message in zip(meanings, messages, strict=True):
        for concept, symbol in product(enumerate(meaning), message):
            counts[concepts.index(concept), symbol] += 1
    return np.mean(
        [row.max() ** 2 / (row.sum() * counts[:, row.argmax()].sum()) for row in counts if any(row)]
    )


@st.composite
def languages(draw):
    """Partly compositional, with repeated meanings and, at times, ragged or empty messages."""
    random = np.random.default_rng(draw(st.integers(0, 10**6)))
    objects, attributes = draw(st.integers(15, 30)), draw(st.integers(2, 4))
    length, vocabulary = draw(st.integers(2, 6)), draw(st.integers(2, 13))
    meanings = random.integers(draw(st.integers(2, 5)), size=(objects, attributes))
    messages = random.integers(vocabulary, size=(objects, length))
    messages[:, 0] = meanings[:, 0]
    ends = random.integers(length + 1, size=objects) if draw(st.booleans()) else [length] * objects
    return meanings.tolist(), [row[:end] for row, end in zip(messages.tolist(), ends, strict=True)]


@pytest.mark.parametrize("kind", ["spearman", "pearson"])
@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("levenshtein", edit_distance),
        ("normalized_levenshtein", normalized),
        ("hamming", mismatches),
    ],
)
@given(language=languages())
def test_topsim_equals_brute_force(language, name, function, kind):
    expected = pytest.approx(brute_topsim(*language, right=function, kind=kind), abs=1e-12)
    for left, right in product(["hamming", mismatches], [name, function]):
        options = {"meaning_distance": left, "message_distance": right, "correlation": kind}
        assert topsim(*language, **options) == expected


@given(languages())
def test_disentanglement_equals_brute_force(language):
    meanings, messages = language
    positions = [[tuple(message[at : at + 1]) for message in messages] for at in range(6)]
    counts = [[message.count(symbol) for message in messages] for symbol in range(13)]
    assert posdis(*language) == pytest.approx(brute_gap(meanings, positions))
    assert bosdis(*language) == pytest.approx(brute_gap(meanings, counts))
    assert context_independence(*language) == pytest.approx(brute_context_independence(*language))


def test_topsim_is_exact_across_tiles_and_with_large_codes():
    random = np.random.default_rng(0)
    meanings = random.integers(3, size=(330, 30))
    meanings[:, 0] = np.arange(330)
    messages = [[*row[1 : 12 + 2 * (row[2] > 0)], row[0]] for row in meanings.tolist()]
    x = distance.pdist(meanings, "hamming")
    y = [Levenshtein.distance(*pair) for pair in combinations(messages, 2)]
    found = topsim(meanings, messages, categorical=[0])
    assert found == pytest.approx(stats.spearmanr(x, y).statistic, abs=1e-12)


@pytest.mark.parametrize("name", ["euclidean", "cosine"])
def test_vector_distances(name):
    random = np.random.default_rng(0)
    meanings, messages = random.normal(size=(20, 3)), random.integers(3, size=(20, 4))
    expected = brute_topsim(meanings, messages, left=getattr(distance, name))
    assert topsim(meanings, messages, meaning_distance=name) == pytest.approx(expected)


@pytest.mark.parametrize("kind", ["spearman", "pearson"])
@pytest.mark.parametrize("left", [None, mismatches])
def test_self_pairs_take_all_ordered_pairs(left, kind):
    messages = np.random.default_rng(0).integers(3, size=(20, 3))
    rows = list(zip(GRID[::3][:20], messages, strict=True))
    pairs = [(mismatches(a, b), edit_distance(m, n)) for (a, m), (b, n) in product(rows, rows)]
    expected = getattr(stats, f"{kind}r")(*zip(*pairs, strict=True)).statistic
    options = {"meaning_distance": left, "correlation": kind, "self_pairs": True}
    assert topsim(GRID[::3][:20], messages, **options) == pytest.approx(expected)


def test_an_experts_language():
    with (Path(__file__).parents[1] / "data" / "expert_language.csv").open() as file:
        rows = list(csv.reader(file))[1:]
    meanings = np.array([row[:-1] for row in rows], dtype=int)
    values, reasons = measure_language(meanings, np.array([r[-1].split() for r in rows], dtype=int))
    assert not reasons
    assert values["topsim"] == pytest.approx(0.383018795, abs=1e-9)
    assert values["posdis"] == pytest.approx(0.0488069, abs=1e-6)
    assert values["bosdis"] == pytest.approx(0.316911, abs=1e-6)
    assert values["context_independence"] == pytest.approx(0.005544891, abs=1e-9)


def test_one_symbol_per_concept():
    values, _ = measure_language(GRID, GRID + np.array([0, 4, 8]))
    assert values == pytest.approx(
        {"topsim": 1, "posdis": 1, "bosdis": 1, "context_independence": 1 / 3**2}
        | {"symbol_entropy": log2(12), "distinct_messages": 64}
    )


def test_a_constant_language_has_reasons_and_no_values():
    values, reasons = measure_language(GRID, np.ones((len(GRID), 2), int))
    assert reasons.keys() == {"topsim", "posdis", "bosdis", "context_independence"}
    assert all(isnan(values[name]) and "same message" in reasons[name] for name in reasons)
    assert (values["symbol_entropy"], values["distinct_messages"]) == (0, 1)


def test_feature_vectors_without_attributes():
    random = np.random.default_rng(0)
    features, messages = random.normal(size=(30, 5)), random.integers(3, size=(30, 4))
    none = np.zeros((30, 0), int)
    values, reasons = measure_language(none, messages, features=features)
    assert values["topsim"] == pytest.approx(brute_topsim(features, messages, distance.cosine))
    assert measure_topsim(none, messages, features=features) == values["topsim"]
    others = ("posdis", "bosdis", "context_independence")
    assert reasons == dict.fromkeys(others, "the objects have no attributes")
    assert isnan(measure_topsim(none, messages))


def test_the_information_of_each_position_about_each_attribute():
    messages = np.stack([GRID[:, 1], GRID[:, 0] // 2, GRID.sum(axis=1) % 4], axis=1)
    expected = [[0, 2, 0], [1, 0, 0], [0, 0, 0]]
    assert np.allclose(position_information(GRID, messages), expected)


def test_a_sample_is_seeded_and_keeps_rows_paired():
    messages = np.random.default_rng(0).integers(3, size=(len(GRID), 4))
    first, again, other = (topsim(GRID, messages, sample=20, seed=seed) for seed in (1, 1, 2))
    assert first == again != other
    assert topsim(GRID, messages, sample=1000) == topsim(GRID, messages)
    assert topsim(GRID, GRID, message_distance="hamming", sample=20) == pytest.approx(1)


def test_importing_the_measures_imports_nothing_heavy():
    heavy = "{'ray', 'torch', 'mlflow', 'pandas', 'scipy'}"
    code = f"import sys, ray_imitation.metrics; print(sorted({heavy} & sys.modules.keys()))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
