"""A sweep's own contrasts and plots, on any column of its results. Knows no paper."""
