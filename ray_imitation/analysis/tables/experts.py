"""The experts' accuracies and what predicts them: Tables A.1 and A.2, and appendix A.3."""

from collections.abc import Iterable
from math import nan

from ray_imitation.analysis import published
from ray_imitation.analysis.correlations import NORMALITY_LEVEL, normality
from ray_imitation.analysis.intervals import complete_rows
from ray_imitation.analysis.settings import EASE_SETTING, Setting, by_setting, grouped
from ray_imitation.analysis.tables.table import STARS, Rows, Table, both_correlations, mean_cells
from ray_imitation.analysis.units import Units
from ray_imitation.analysis.wording import MISSING, accuracy_name, name_of, number, p_value, span

VALIDATION = "validation_object_accuracy"
GENERALIZATION = "generalization_object_accuracy"
ZERO_SHOT = "zero_shot_object_accuracy"


def table_a1(units: Units) -> Table | None:
    pairs = [(name, GENERALIZATION) for name in units.measures if name != VALIDATION]
    return _correlations(units, pairs).table(
        "Table A.1. Compositionality and generalization",
        f"Spearman's ρ and Pearson's r across experts. Accuracy is per object. {STARS}",
    )


def appendix_a3(units: Units) -> Table | None:
    pairs = [
        ("topsim", GENERALIZATION),
        ("topsim", ZERO_SHOT),
        ("topsim", VALIDATION),
        (VALIDATION, GENERALIZATION),
        (VALIDATION, ZERO_SHOT),
    ]
    return _correlations(units, pairs).table(
        "Appendix A.3. Topsim and validation accuracy as predictors",
        f"Spearman's ρ and Pearson's r across experts. Accuracy is per object. {STARS} The "
        "published zero-shot correlations rest on another way of scoring: see Table A.2.",
    )


def table_a2(units: Units) -> Table | None:
    rows = Rows(units)
    train_sizes = {
        each.name: each.world.get("train_size") for each in units.results.info.populations
    }
    for key, experts in grouped(units.experts, ["population"]):
        for column in (*published.ACCURACY, "held_out_attribute_accuracy"):
            values = experts[column].dropna()
            if values.empty:
                continue
            mean, deviation = published.ACCURACY.get(column, (nan, nan))
            which = "generalization" if column.startswith("generalization") else "zero_shot"
            sizes = experts.loc[values.index, f"{which}_size"].dropna().astype(int)
            objects = span(sizes) if len(sizes) else MISSING
            if column.startswith("validation"):
                objects = str(train_sizes.get(key["population"]) or MISSING)
            numbers, text = mean_cells("mean", values, "mean", 3)
            theirs = (
                f"{number(mean)} ± {number(deviation)}" if column in published.ACCURACY else MISSING
            )
            rows.add(
                {**key, "accuracy": accuracy_name(column)},
                {"n": len(values), "objects": objects, **numbers, "sd": values.std()}
                | {"published_mean": mean, "published_sd": deviation},
                {
                    "n": str(len(values)),
                    "objects": objects,
                    "mean ± sd": f"{number(values.mean(), 3)} ± {number(values.std(), 3)}",
                    "t interval": text["t interval"],
                    "bootstrap": text["bootstrap"],
                    "published": theirs + " †" * column.startswith("zero_shot"),
                },
            )
    return rows.table(
        "Table A.2. The experts' accuracy",
        f"Over experts, with 95% intervals for the mean. † {published.ZERO_SHOT_NOTE}",
    )


def normality_tests(units: Units) -> Table | None:
    samples = [
        (setting, name_of(column), experts[column])
        for setting, experts in by_setting(units.experts, ["population"])
        for column in dict.fromkeys([*units.measures, GENERALIZATION, ZERO_SHOT])
    ]
    for key, experts in grouped(units.ease, [*EASE_SETTING, "role", "condition"]):
        setting = Setting(**{name: key[name] for name in EASE_SETTING})
        samples += [
            (setting, f"{name_of(ease)}, {name_of(key['role'])}, {key['condition']}", experts[ease])
            for ease in (*units.times, "sol")
        ]
    rows = Rows(units)
    for setting, label, values in samples:
        test = normality(values)
        if test.n < 3:
            continue
        censored = (complete_rows(values)[0] == float("inf")).any()
        shown = "no, censored" if censored else "no, not normal" if test.rejected else "yes"
        rows.add(
            {"variable": label, "setting": str(setting)},
            {"n": test.n, "shapiro_p": test.shapiro_p, "dagostino_p": test.dagostino_p}
            | {"pearson_shown": shown},
            {
                "n": str(test.n),
                "Shapiro–Wilk p": p_value(test.shapiro_p),
                "D'Agostino p": p_value(test.dagostino_p),
                "Pearson shown": shown,
            },
        )
    return rows.table(
        "Tests of normality",
        f"Pearson's r is withheld where either test gives p < {NORMALITY_LEVEL} for either "
        "variable. D'Agostino's test needs 8 values. With few experts neither test has much power.",
    )


def _correlations(units: Units, pairs: Iterable[tuple[str, str]]) -> Rows:
    rows = Rows(units)
    pairs = list(pairs)
    for key, experts in grouped(units.experts, ["population"]):
        for measure, outcome in pairs:
            if measure != outcome and experts[outcome].notna().any():
                theirs = published.EXPERT_CORRELATIONS.get((measure, outcome))
                cells = both_correlations(experts[measure], experts[outcome], theirs)
                rows.add({**key, "measure": measure, "outcome": outcome}, *cells)
    return rows
