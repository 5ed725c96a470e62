"""Intervals, correlations and verdicts, on arrays and frames. Knows no paper."""
