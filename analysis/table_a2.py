"""Print Table A.2: the experts' accuracy."""

from ray_imitation.analysis.scripts import print_tables, results_from_arguments
from ray_imitation.analysis.tables import experts

data = results_from_arguments(__doc__)
print_tables(data, experts.table_a2(data))
