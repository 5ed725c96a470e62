"""A sweep's results, made ready for this paper's claims, tables and figures."""

from ray_imitation.analysis.reference_values import distance_from_paper
from ray_imitation.analysis.results.aggregate import Units, aggregate
from ray_imitation.analysis.results.frames import Results


def build_units(results: Results) -> Units:
    """The set of experts that is nearest to the paper's comes first."""
    present = set(results.experts["expert_set"])
    nearest = min(
        results.info.expert_sets,
        key=lambda each: (each.name not in present, distance_from_paper(each)),
        default=None,
    )
    return aggregate(results, nearest.name if nearest else "")
