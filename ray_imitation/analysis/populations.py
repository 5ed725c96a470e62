"""The report's tables and figures of populations."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ray_imitation.analysis.questions.sides import shown
from ray_imitation.analysis.report.plot import (
    Panel,
    Plot,
    Series,
    Strip,
    category_style,
    plot_of,
    strips,
)
from ray_imitation.analysis.report.table import Cells, Table, table_of
from ray_imitation.analysis.results.aggregate import AggregatedResults
from ray_imitation.analysis.results.frames import Results
from ray_imitation.analysis.results.grouping import population_runs
from ray_imitation.analysis.trial_statistics import scale_of
from ray_imitation.analysis.wording import name_of
from ray_imitation.stats.intervals import mean_interval

_BY_ROUND = ("topsim", "generalization_object_accuracy", "agreement")
_AT_THE_END = (*_BY_ROUND, "cross_play")


def last_round(data: AggregatedResults) -> Table | None:
    rows: list[Cells] = []
    for label, rounds in settings_of(data.results):
        last = rounds[rounds["round"] == rounds["round"].max()]
        means = {name: mean_interval(last[name]).within(scale_of(name)) for name in _AT_THE_END}
        rows.append({"population": label, "seeds": len(last), **means})
    caption = "Means over the members, with 95% t intervals over seeds."
    return table_of(
        "Populations after their last round",
        caption,
        rows,
        _AT_THE_END,
        keys=("population", "seeds"),
    )


def members(data: AggregatedResults) -> Table | None:
    caption = "A member is a Sender with its own Receiver."
    return _listed(data.results.members, "Each member at each round", caption, _BY_ROUND[:2])


def teachers(data: AggregatedResults) -> Table | None:
    caption = (
        "A student's weight on each teacher straight after imitating, with the teacher's topsim."
    )
    return _listed(
        data.results.teachers, "Whose language each student took", caption, ("topsim", "weight")
    )


def cross_play(data: AggregatedResults) -> Table | None:
    caption = "Accuracy per held-out object, after the last round."
    return _listed(
        data.results.cross_play, "Each Sender with each Receiver", caption, ("accuracy",)
    )


def rounds_figure(data: AggregatedResults) -> Plot | None:
    settings, panels = list(settings_of(data.results)), []
    for column in _BY_ROUND:
        series = []
        for at, (label, rounds) in enumerate(settings):
            means = {
                number: mean_interval(one).within(scale_of(column))
                for number, one in rounds.groupby("round")[column]
            }
            y, low, high = np.array([(e.value, e.low, e.high) for e in means.values()]).T
            series.append(Series("curve", list(means), y, (low, high), category_style(at), label))
        if any(rounds[column].count() for _, rounds in settings):
            panels.append(Panel("", "round", name_of(column), series))
    caption = (
        "Means over the members, with 95% t bands over seeds. Round 0 is after the first play."
    )
    return plot_of("Populations by round", caption, [Strip(panels)])


def cross_play_figure(data: AggregatedResults) -> Plot | None:
    panels = []
    for label, rounds in settings_of(data.results):
        own = _of_trials(data.results.cross_play, rounds["trial"])
        if len(own) and rounds["size"].max() > 1:
            panels.append(_matrix(label, own, "receiver", "sender", "accuracy"))
    caption = "Accuracy per held-out object after the last round, as a mean over seeds."
    return plot_of("Cross-play: each Sender with each Receiver", caption, strips(panels, ""))


def teachers_figure(data: AggregatedResults) -> Plot | None:
    panels = []
    for label, rounds in settings_of(data.results):
        own = _of_trials(data.results.teachers, rounds.sort_values("seed")["trial"].head(1))
        if len(own) and rounds["size"].max() > 1:
            panels.append(_matrix(label, own, "round", "teacher", "weight"))
    caption = (
        "The students' mean weight on each teacher, straight after imitating, for the first seed. "
        "The table has each student and seed."
    )
    return plot_of("Whose language the students took", caption, strips(panels, ""))


def settings_of(results: Results) -> Iterator[tuple[str, pd.DataFrame]]:
    """The rounds of the trials that differ only in seed, under a label that tells them apart."""
    described = {"objective", "entropy_coeff", "objective_options"}
    for study, rounds in population_runs(results).rows.groupby("study", sort=False):
        labels = pd.Series(str(study), rounds.index)
        if rounds["condition"].nunique() > 1:
            labels += ", " + rounds["condition"]
        for name in (name for name in results.info.round_design if name not in described):
            values = rounds[name].map(shown)
            if values.groupby(labels).nunique().max() > 1:
                labels += f", {name}=" + values
        yield from rounds.groupby(labels, sort=False)


def _of_trials(frame: pd.DataFrame, trials: pd.Series) -> pd.DataFrame:
    """A trial that two populations share is listed under each."""
    if frame.empty:
        return frame
    own = frame[frame["trial"].isin(trials)]
    return own[own["study"] == own.groupby("trial")["study"].transform("first")]


def _listed(
    frame: pd.DataFrame, title: str, caption: str, measures: tuple[str, ...]
) -> Table | None:
    keys = ("trial", "study", "seed", "round", "member", "student", "teacher", "sender", "receiver")
    return table_of(title, caption, frame.to_dict("records"), measures, keys=keys)


def _matrix(title: str, rows: pd.DataFrame, x: str, y: str, value: str) -> Panel:
    cells = rows.groupby([x, y], as_index=False)[value].mean()
    series = Series("cells", cells[x], cells[y], label=name_of(value), shades=cells[value])
    return Panel(title, name_of(x), name_of(y), [series])
