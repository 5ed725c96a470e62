"""Print selection by k and objective, and how it changes with the experts' spread and skew."""

from ray_imitation.analysis.scripts import print_tables, units_from_arguments
from ray_imitation.analysis.tables import selection, trends

units = units_from_arguments(__doc__)
print_tables(
    units,
    selection.selection(units),
    selection.selection_differences(units),
    trends.spread_slopes(units),
    trends.skew_correlations(units),
)
