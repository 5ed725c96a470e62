"""Print Table A.1 and appendix A.3: what predicts the experts' generalization."""

from ray_imitation.analysis.scripts import print_tables, units_from_arguments
from ray_imitation.analysis.tables import experts

units = units_from_arguments(__doc__)
print_tables(units, experts.table_a1(units), experts.appendix_a3(units))
