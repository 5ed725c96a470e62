"""Refuse a misspelt column before anything is trained. Imports neither SciPy nor matplotlib."""

from collections.abc import Collection, Iterable, Mapping
from typing import Protocol

from pydantic import JsonValue

from ray_imitation.analysis.results.frames import DESIGN_COLUMNS, ROUND_COLUMNS, option_columns
from ray_imitation.analysis.results.probes import probe_names
from ray_imitation.analysis.results.rounds import ROUND_MEASURES, design_of
from ray_imitation.analysis.results.statistics import statistics_with
from ray_imitation.errors import InputError, suggestion
from ray_imitation.spec.questions import ContrastSection, PlotSection
from ray_imitation.spec.trials import Scalar, TrialSpec
from ray_imitation.store.plan import Plan

CURVES = ("epoch", "loss", "accuracy", "topsim")  # of use to plots alone


class Designed(Protocol):
    """A trial that is planned, or waits for its experts."""

    @property
    def spec(self) -> TrialSpec: ...

    @property
    def columns(self) -> Mapping[str, Scalar]: ...

    @property
    def options(self) -> Mapping[str, JsonValue]: ...


def check_questions(plan: Plan, trials: Iterable[Designed]) -> None:
    statistics = (each.name for each in statistics_with(plan.analysis.thresholds))
    taken = dict.fromkeys([*statistics, *DESIGN_COLUMNS, *plan.axes])
    known = taken | dict.fromkeys(f"imitator_{name}" for name in plan.measures)
    for trial in trials:
        if trial.spec.stage == "population":
            own = [*design_of(trial.columns, trial.options), *ROUND_COLUMNS, *ROUND_MEASURES]
        elif trial.spec.stage == "probe":
            own = probe_names(plan.analysis)
        else:
            own = [*trial.columns, *option_columns(trial.options, {*taken, *trial.columns})]
        known |= dict.fromkeys(own)
    for name, contrast in plan.contrasts.items():
        check_columns(f"contrasts.{name}", contrast, known)
    for name, plot in plan.plots.items():
        check_columns(f"plots.{name}", plot, [*known, *CURVES])


def check_columns(
    key: str, question: ContrastSection | PlotSection, known: Collection[str]
) -> None:
    for column in question.columns():
        if column not in known:
            raise InputError(f"{key}: there is no column '{column}'. {suggestion(column, known)}")
