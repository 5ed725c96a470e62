"""Rendering: tables, plots and the page. Knows no paper."""

from importlib import import_module


def __getattr__(name: str) -> object:
    # The released way to `write_report`, which puts this paper's content into a report.
    if name == "write_report":
        return import_module("ray_imitation.analysis.publishing").write_report
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
