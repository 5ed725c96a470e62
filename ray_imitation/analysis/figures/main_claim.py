"""The main claim: its estimate, its course over training, and what may lie behind it."""

from dataclasses import replace

import numpy as np

from ray_imitation.analysis.claims import MAIN_CLAIM, decide
from ray_imitation.analysis.questions.plots import plot_for
from ray_imitation.analysis.questions.sides import NoMatchError
from ray_imitation.analysis.report import plot
from ray_imitation.analysis.report.plot import Panel, Plot, Series, Strip, plot_of
from ray_imitation.analysis.results.aggregate import AggregatedResults, attractiveness
from ray_imitation.analysis.results.grouping import SUPERVISED
from ray_imitation.analysis.tables.winners import ATTRACTIVENESS, sender_cells
from ray_imitation.analysis.wording import counted, name_of, with_interval
from ray_imitation.spec.questions import PlotSection
from ray_imitation.stats.correlations import slope


def headline(data: AggregatedResults) -> Plot | None:
    rows = []
    for finding in decide(MAIN_CLAIM, data).findings:
        pairs, difference = finding.evidence.rows, finding.evidence.estimate
        estimates = [finding.details["under SV"], finding.details["under RF"], difference]
        y, low, high = np.array([(each.value, each.low, each.high) for each in estimates]).T
        places = np.arange(3)[:, None] - np.linspace(0.1, 0.25, len(pairs))
        series = [
            Series("dots", places.ravel(), pairs[["SV", "RF", "y"]].to_numpy().T.ravel()),
            Series("points", np.arange(3) + 0.08, y, (low, high), plot.category_style(0)),
        ]
        title = f"difference: {with_interval(difference)}"
        names, guides = ["supervised", "reinforce", "difference"], [(0, plot.GUIDE)]
        panel = Panel(title, "", name_of(finding.statistic), series, names, guides)
        rows.append(Strip([panel], f"{counted(len(pairs), 'mixture')}, {finding.conditions}"))
    return plot_of(
        "The main claim. Selection under reinforcement and under supervision",
        "Selection is 1 if a Sender follows only the most compositional expert, and 0 if all "
        "alike. Circles are mixtures; the bars are 95% intervals. Reinforce has λ ≤ 0.1.",
        rows,
    )


def selection_by_epoch(data: AggregatedResults) -> Plot | None:
    asked = PlotSection(y="selection", x="epoch", color="objective", where={"role": ["sender"]})
    try:
        drawn = plot_for(data.results, asked)
    except NoMatchError:
        return None
    caption = "Senders. Bands are 95% intervals over mixtures. Lines can hold different mixtures."
    return replace(drawn, title="Selection during training", caption=caption)


def traits(data: AggregatedResults) -> Plot | None:
    """For the first setting and k, under the objective with the smallest λ."""
    cells = sorted(sender_cells(data), key=lambda cell: cell[0]["condition"] == SUPERVISED)
    rows: list[Strip] = []
    for key, runs in cells[:1]:
        experts, panels = attractiveness(data, runs), []
        for column in experts.columns.drop("attractiveness"):
            points = experts[[column, "attractiveness", "lead_topsim"]].dropna().to_numpy().T
            if points.shape[1] >= 3:
                x, y, topsim = points
                series = [Series("points", x, y, None, plot.category_style(0), "alone")]
                if column != "lead_topsim":
                    x, y = (each - slope(topsim, each) * topsim for each in (x, y))
                    series.append(Series("dots", x, y, label="topsim held constant"))
                label = f"lead in {name_of(column.removeprefix('lead_'))}"
                panels.append(Panel("", label, "attractiveness", series, guides=[(0, plot.GUIDE)]))
        rows += plot.strips(panels, f"{key['condition']}, k = {key['k']}, {key['setting']}")
    return plot_of(
        "Why an expert wins",
        f"A point is an expert. {ATTRACTIVENESS} Its lead is over the mean of its mixture, so the "
        "two experts of a pair mirror each other. The table has the slopes, for every objective.",
        rows,
    )
