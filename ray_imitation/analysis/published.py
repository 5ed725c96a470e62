"""The released name of `reference_values`."""

from ray_imitation.analysis.reference_values import *  # noqa: F403
