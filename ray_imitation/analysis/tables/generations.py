"""The numbers behind the figure of generations."""

from ray_imitation.analysis.lineages import LINEAGE, lineages
from ray_imitation.analysis.settings import grouped
from ray_imitation.analysis.tables.table import Rows, Table
from ray_imitation.analysis.units import CONDITION, Units
from ray_imitation.analysis.wording import number


def generations(units: Units) -> Table | None:
    rows = Rows(units)
    for lineage, languages in grouped(lineages(units), [*LINEAGE, *CONDITION]):
        for generation, one in languages.groupby("generation"):
            numbers = {"n": len(one), "topsim_undefined": int(one["topsim"].isna().sum())}
            text = {"n": str(len(one)), "topsim undefined": str(numbers["topsim_undefined"])}
            for column, digits in (("topsim", 3), ("distinct_messages", 0)):
                mean, deviation = one[column].mean(), one[column].std()
                numbers |= {column: mean, f"{column}_deviation": deviation}
                shown = f"{number(mean, digits)} ± {number(deviation, digits)}"
                text[column.replace("_", " ")] = shown
            rows.add(lineage | {"generation": generation}, numbers, text)
    return rows.table(
        "Languages by generation",
        "Means ± standard deviations over Senders; generation 0 is the experts that were imitated. "
        "A language with a single message has no topsim.",
    )
