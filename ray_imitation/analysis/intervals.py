"""The released name of `stats.intervals`."""

from ray_imitation.analysis.stats.intervals import *  # noqa: F403
