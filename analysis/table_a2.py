"""Print Table A.2: the experts' accuracy."""

from ray_imitation.analysis.scripts import print_tables, units_from_arguments
from ray_imitation.analysis.tables import experts

units = units_from_arguments(__doc__)
print_tables(units, experts.table_a2(units))
