"""What a probe says of an imitator's language, as columns of that imitator's row."""

from ray_imitation.analysis.results import ease
from ray_imitation.analysis.results.statistics import time_to_reach
from ray_imitation.spec.schema import AnalysisSection
from ray_imitation.store.records import Record

_HELD_OUT = ("generalization_object_accuracy", "generalization_attribute_accuracy")


def probe_names(analysis: AnalysisSection) -> list[str]:
    times = (time_to_reach(threshold).name for threshold in analysis.thresholds)
    return [f"probe_{name}" for name in (*_HELD_OUT, "sol", *times)]


def probe_columns(probe: Record, analysis: AnalysisSection) -> dict[str, float]:
    curves = probe.curves()
    curve = (curves["epoch"], curves["validation_attribute_accuracy"])
    values = [
        *(probe.summary.values[name] for name in _HELD_OUT),
        ease.speed_of_learning(*curve, analysis.sol_cutoff),
        *(ease.epochs_to_reach(*curve, threshold) for threshold in analysis.thresholds),
    ]
    return dict(zip(probe_names(analysis), values, strict=True))
