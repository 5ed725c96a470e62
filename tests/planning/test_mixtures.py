import math

import numpy as np
import pandas as pd
import pytest

from ray_imitation import InputError
from ray_imitation.planning.mixtures import draw_mixtures
from tests.support.trials import smoke_with


def drawn(topsims, mixtures, k=2, notices=None, rank_by="topsim", **columns):
    """The mixtures as lists of positions in `topsims`."""
    names = [f"e{at:02}" for at in range(len(topsims))]
    table = pd.DataFrame({"trial": names, "language": names, "topsim": topsims} | columns, names)
    sweep = smoke_with(studies={"own": {"mixtures": mixtures, "k": k, "rank_by": rank_by}})
    notices = [] if notices is None else notices
    found = draw_mixtures(sweep.studies[-1], table, sweep.code, True, notices)
    return [[int(member.name[1:]) for member in mixture.members] for mixture in found]


THIRTY = np.linspace(0.26, 0.43, 30)


def test_even():
    assert drawn(THIRTY, "even", [2, 4, 5]) == [[0, 29], [0, 10, 19, 29], [0, 7, 14, 22, 29]]
    assert drawn(THIRTY, "even", 30) == [list(range(30))]
    assert drawn([0.5, 0.1, 0.9, 0.3], "even") == [[1, 2]]


def test_nested():
    found = drawn(THIRTY[:9], {"use": "nested", "count": 3}, 3)
    assert found == [[0, 4, 8], [1, 4, 7], [2, 4, 6]]
    with pytest.raises(InputError, match="9 experts hold only 4"):
        drawn(THIRTY[:9], {"use": "nested", "count": 5}, 3)


def test_skewed():
    # Medians 3, 6 and 9; their intervals are 0..6, 0..12 and 6..12, each cut in three.
    found = drawn(np.arange(13.0), {"use": "skewed", "count": 3}, 4)
    assert found == [[0, 2, 4, 12], [0, 4, 8, 12], [0, 8, 10, 12]]


def test_skewed_mixtures_that_come_out_equal_count_once():
    assert drawn([0, 0.1, 0.9, 1], "skewed", 3) == [[0, 1, 3], [0, 2, 3]]


def test_random_draws_are_distinct_seeded_and_extendable():
    few, more = (drawn(THIRTY, {"use": "random", "count": count}, 3) for count in (4, 9))
    assert more[:4] == few
    assert len(set(map(tuple, more))) == 9
    assert drawn(THIRTY, {"use": "random", "count": 4, "seed": 1}, 3) != few
    assert len(drawn(THIRTY[:3], "random")) == 3


def test_each_and_explicit():
    assert drawn([0.3, 0.1], "each") == [[1], [0]]
    listed = {"use": "explicit", "experts": [["e00", "e01"], ["e02"]]}
    assert drawn([0.3, 0.1, 0.2], listed) == [[1, 0], [2]]
    with pytest.raises(InputError, match="no expert 'e02'"):
        drawn([0.3, 0.1], listed)


def test_matched_is_close_in_one_column_and_far_in_the_other():
    rule = {"use": "matched", "close_in": "bosdis", "tolerance": 0.05}
    bosdis = [0.1, 0.5, 0.12, 0.52, 0.9]
    assert drawn([0.1, 0.2, 0.3, 0.8, 0.9], rule, bosdis=bosdis) == [[1, 3], [0, 2]]
    with pytest.raises(InputError, match="raise `tolerance`"):
        drawn([0.1, 0.2], rule, bosdis=[0, 1])


def test_any_column_ranks():
    assert drawn([0.1, 0.2, 0.3], "even", rank_by="posdis", posdis=[0.5, 0.9, 0.1]) == [[2, 1]]


def test_an_undefined_value_ranks_lowest_with_a_notice():
    notices = []
    assert drawn([-0.1, math.nan, 0.3], "even", notices=notices) == [[1, 2]]
    assert notices == ["topsim is undefined for e01, which rank lowest."]
