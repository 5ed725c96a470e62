"""Stored trials as tidy frames. Knows no paper."""

from ray_imitation.analysis.results.frames import Results

__all__ = ["Results"]
