"""How a language changes as imitators are imitated."""

from ray_imitation.analysis.figures.choices import conditions_of
from ray_imitation.analysis.figures.plot import Panel, Plot, Row, Series, category_style, plot_of
from ray_imitation.analysis.lineages import LINEAGE, lineages
from ray_imitation.analysis.settings import Setting, grouped
from ray_imitation.analysis.units import Units

_PANELS = {"topsim": ("topsim", None), "distinct_messages": ("distinct messages", 0)}


def generations(units: Units) -> Plot | None:
    rows = []
    for key, languages in grouped(lineages(units), LINEAGE):
        panels = []
        for column, (label, bottom) in _PANELS.items():
            series = []
            for index, condition in enumerate(conditions_of(languages)):
                own = languages[languages["condition"] == condition]
                means = own.groupby("generation")[column].agg(["mean", "std"])
                style = category_style(index)
                series.append(
                    Series("line", means.index, means["mean"], style, condition, means["std"])
                )
            panels.append(
                Panel("", "generation", label, series, y_limits=(bottom, None), whole_x=True)
            )
        study = key.pop("study")
        rows.append(Row(panels, f"{study}, {Setting(**key)}"))
    return plot_of(
        "Generations. Topsim and the number of distinct messages",
        "Means ± 1 standard deviation over Senders; generation 0 is the experts. Where messages "
        "get fewer the language is collapsing, and a rising topsim is no improvement.",
        rows,
    )
