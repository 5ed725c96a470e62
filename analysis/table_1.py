"""Print Table 1: topsim and the speed of imitation, also with accuracy held constant."""

from ray_imitation.analysis.scripts import print_tables, units_from_arguments
from ray_imitation.analysis.tables import ease

units = units_from_arguments(__doc__)
print_tables(units, ease.table_1(units), ease.ease_given_accuracy(units))
