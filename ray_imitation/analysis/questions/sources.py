"""The rows that a question is about: imitation trials, or the rounds of populations."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import pandas as pd

from ray_imitation.analysis.questions.columns import check_columns
from ray_imitation.analysis.results.aggregate import conditions_of, keyed_trials
from ray_imitation.analysis.results.frames import Results, SweepInfo
from ray_imitation.errors import InputError
from ray_imitation.spec.questions import ContrastSection, Filter, PlotSection
from ray_imitation.spec.trials import Scalar

Answer = TypeVar("Answer")


class NoMatchError(InputError):
    pass


@dataclass(frozen=True)
class Source:
    """Rows have `members`, `ranks` and `condition`. A population's one member is its seed."""

    rows: pd.DataFrame
    unit: str
    design: list[str]  # rows that differ in one of these are never averaged as seeds
    objective: list[str]  # those of them that describe the objective

    def runs(self, rows: pd.DataFrame, metric: str) -> pd.DataFrame:
        """Each run once, though studies share it or evaluate it at different intervals."""
        keys = [*self.design, *rows.filter(["round"])]
        rows = rows.dropna(subset=metric).drop_duplicates([*keys, "trial"])
        if self.unit == "seed":
            return rows
        rows = rows.sort_values("evaluate_every", kind="stable")
        return rows.drop_duplicates([*keys, "members", "seed"]).sort_index()

    def varying(self, rows: pd.DataFrame, given: Iterable[str]) -> list[str]:
        """The design columns that differ between rows that agree in `given`."""
        groups = rows.groupby(
            [np.zeros(len(rows)), *dict.fromkeys(given)], dropna=False, sort=False
        )
        return [name for name in self.design if groups[name].nunique(dropna=False).max() > 1]


def trials_source(trials: pd.DataFrame, info: SweepInfo, metric: str) -> Source:
    objective = ["objective", "entropy_coeff", *info.options]
    design = ["role", "k", *objective, "epochs", "generation", "rank_by", *info.axes, "expert_set"]
    # `variant` repeats the imitators' axes, and one trial can have two: "" and "batch_size=1024".
    design += [] if any(name.startswith("imitator_") for name in info.axes) else ["variant"]
    # T and SOL, which only k = 1 has, depend on how often accuracy was measured.
    design += ["evaluate_every"] if trials.loc[trials["k"] > 1, metric].isna().all() else []
    return Source(trials, "mixture", design, objective)


def rounds_source(results: Results, last_only: bool) -> Source:
    rounds = results.rounds
    if last_only:
        rounds = rounds[rounds["round"] == rounds.groupby("trial")["round"].transform("max")]
    seeds = [(seed,) for seed in rounds["seed"]]
    rounds = rounds.assign(
        members=seeds, ranks=[(0,)] * len(seeds), condition=conditions_of(rounds)
    )
    design = list(dict.fromkeys(["study", "objective", *results.info.round_design]))
    return Source(
        rounds, "seed", design, [n for n in design if n in ("objective", "entropy_coeff")]
    )


def answers(
    results: Results,
    key: str,
    question: ContrastSection | PlotSection,
    answer: Callable[[Source], list[Answer]],
    curves: Sequence[str] = (),
) -> list[Answer]:
    """From each frame that has the question's columns and rows. Errors begin with `key`."""
    columns, sources = set(question.columns()), []
    check_columns(key, question, [*results.trials, *results.rounds, *curves])
    if columns <= {*results.trials, *curves} and len(results.trials):
        metric = question.metric if question.metric in results.trials else "k"
        sources.append(trials_source(keyed_trials(results), results.info, metric))
    if columns <= set(results.rounds) and len(results.rounds):
        sources.append(rounds_source(results, last_only="round" not in columns))
    found, faults = [], []
    for source in sources:
        try:
            if (
                question.metric in source.rows
                and source.rows[question.metric].dtype.kind not in "biuf"
            ):
                raise InputError(f"'{question.metric}' is not a column of numbers")
            found += answer(source)
        except NoMatchError as error:
            faults.append(str(error))
        except InputError as error:
            raise InputError(f"{key}: {error}") from None
    if not found:
        why = " ".join(faults) or f"No finished trial has all of: {', '.join(question.columns())}."
        raise NoMatchError(f"{key}: nothing matches. {why}")
    return found


def matching(rows: pd.DataFrame, wanted: Filter) -> pd.DataFrame:
    """Every value that is listed must match some row."""
    for at, (column, values) in enumerate(wanted.items()):
        matches = [_equal(rows[column], value) for value in values]
        for value, match in zip(values, matches, strict=True):
            if not match.any():
                among = f" among those with that {' and '.join(list(wanted)[:at])}" if at else ""
                raise NoMatchError(
                    f"No finished trial has {column} = {shown(value)}{among}; "
                    f"there is {listed(rows[column])}."
                )
        rows = rows[np.any(matches, axis=0)]
    return rows


def shown(value: object) -> str:
    if pd.isna(value) or value == "":
        return "none"
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def listed(values: pd.Series) -> str:
    distinct = [shown(value) for value in values.unique()]
    return ", ".join(distinct[:8] + ["..."] * (len(distinct) > 8)) or "none"


def _equal(column: pd.Series, value: Scalar) -> pd.Series:
    if value is None:
        return column.isna() | (column == "")
    return (column == value) | (column.map(shown) == shown(value))
