"""Print Table C.1: every measure of compositionality and the speed of imitation."""

from ray_imitation.analysis.scripts import print_tables, units_from_arguments
from ray_imitation.analysis.tables import ease

units = units_from_arguments(__doc__)
print_tables(units, ease.table_c1(units))
