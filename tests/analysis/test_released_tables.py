"""The released tables keep their columns and values, but for the exceptions here."""

from pathlib import Path

import pandas as pd
import pytest

from ray_imitation import load_results
from ray_imitation.analysis.claims import decide_claims
from ray_imitation.analysis.tables import build_tables
from ray_imitation.analysis.units import build_units

ROOT = Path(__file__).parents[2]
RELEASED = ROOT / "tests" / "data" / "released"
KEYS = [
    *("population", "variant", "generation", "rank_by", "epochs", "role", "k", "condition"),
    *("mixture", "ease", "measure", "outcome", "accuracy", "fit", "table", "variable", "setting"),
    *("claim", "part", "objective_options"),
]
# By table: the rows, and the pattern of the columns, that may differ; None is the whole row.
CORRECTED = {
    # Estimates took mixtures that share experts to be independent, as only those of k ≤ 3 are.
    "selection": [("k > 3", "^selection")],
    "selection_differences": [("k > 3", "^difference")],
    "skew_correlations": [("k > 3", "_p$"), ("k == 3", "entropy_p")],
    # No interval pools k any more, and "within k" is now a row for each k.
    "spread_slopes": [("fit == 'within k'", None), ("n == 17", "low|high|^ratio$")],
    "claims": [
        # These pooled k, or have a new statistic. test_replication.py has their known answers.
        ("claim in (3, 5, 6, 7)", None),
        # The rules' wording, and "supported in part" for a claim with parts that were not run.
        ("claim > 0", "^(rule|interval|reason)$"),
        ("claim in (8, 9)", "^verdict$"),
    ],
    "claims_other_settings": [("claim in (5, 6, 7)", None)],
}

pytestmark = [pytest.mark.sweep, pytest.mark.filterwarnings("ignore:.*not done")]


def as_written(frame, folder):
    frame.to_csv(folder / "table.csv", index=False)
    return pd.read_csv(folder / "table.csv")


@pytest.mark.parametrize(
    ("sweep", "out", "folder"),
    [("released", RELEASED, "tables"), ("paper-core", ROOT / "results", "paper-core")],
)
def test_the_released_tables_keep_their_values(sweep, out, folder, tmp_path):
    units = build_units(load_results(sweep, out))
    tables = build_tables(units, decide_claims(units))
    # tests/test_released.py compares the three frames.
    names = {path.stem for path in (RELEASED / folder).iterdir()} - {"experts", "trials", "weights"}
    failures = []
    for name in sorted(names):
        then = pd.read_csv(RELEASED / folder / f"{name}.csv")
        for rows, _ in filter(lambda each: each[1] is None, CORRECTED.get(name, [])):
            then = then.query(f"not ({rows})")
        keys = [key for key in KEYS if key in then]
        now = as_written(tables[name].frame, tmp_path)[then.columns]
        wanted, now = (each.astype(dict.fromkeys(keys, object)) for each in (then, now))
        now = wanted[keys].merge(now, how="left", on=keys).set_axis(then.index)[then.columns]
        for rows, pattern in filter(lambda each: each[1], CORRECTED.get(name, [])):
            changed = then.filter(regex=pattern).columns
            now[changed] = then[changed].where(then.eval(rows), now[changed], axis=0)
        # Above 8 experts a p-value is from random permutations, which are now SciPy's.
        sampled = [
            column for column in then if column.endswith(("spearman_p", "pearson_p", "partial_p"))
        ]
        for column in then.columns.difference(keys):
            tolerance = {"atol": 0.04} if column in sampled else {"rtol": 1e-7}
            try:
                pd.testing.assert_series_equal(
                    now[column], then[column], check_dtype=False, **tolerance
                )
            except AssertionError as error:
                failures.append(f"{name}.{column}: {error}")
    assert not failures, "\n".join(failures)
