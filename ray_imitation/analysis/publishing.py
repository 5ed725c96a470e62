"""Put together a sweep's report, and write it to its folder under OUT/reports."""

from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from ray_imitation.analysis.answer import answer, chance_levels, games
from ray_imitation.analysis.claims import MAIN_CLAIM, decide_claims
from ray_imitation.analysis.claims.caveats import caveats, remarks
from ray_imitation.analysis.figures import FIGURES
from ray_imitation.analysis.questions.contrasts import contrasts_table, question, sweep_contrasts
from ray_imitation.analysis.questions.plots import contrasts_figure, sweep_plots
from ray_imitation.analysis.reference_values import aggregate_for_paper
from ray_imitation.analysis.replication import replication_caveats
from ray_imitation.analysis.report.plot import Plot
from ray_imitation.analysis.report.settings import settings_table
from ray_imitation.analysis.report.table import Table
from ray_imitation.analysis.report.write import Report, write_folder
from ray_imitation.analysis.results.frames import Results
from ray_imitation.analysis.results.loading import results_of
from ray_imitation.analysis.tables import build_tables
from ray_imitation.store.folder import Store
from ray_imitation.store.plan import Plan

Captioned = TypeVar("Captioned", Table, Plot)


def publish(plan: Plan, store: Store) -> tuple[Results, Path]:
    results = results_of(plan, store)
    report = assemble(results, settings_table(plan, store))
    return results, write_folder(report, store.out / "reports" / plan.name)


def write_report(results: Results, folder: Path) -> Path:
    """Returns the path of report.html."""
    return write_folder(assemble(results), folder)


def assemble(results: Results, settings: Table | None = None) -> Report:
    data = aggregate_for_paper(results)
    decisions, warnings = decide_claims(data), caveats(data)
    main = decisions[MAIN_CLAIM.number - 1]
    (contrasts, faults), (plots, plot_faults) = sweep_contrasts(results), sweep_plots(results)
    asked = results.info.contrasts
    tables = {"contrasts": contrasts_table(contrasts, asked)} | build_tables(data, decisions)
    built_in = {name: build(data) for name, build in FIGURES.items() if name not in plots}
    plots = {"contrasts": contrasts_figure(contrasts)} | plots | built_in
    chance = chance_levels(results)
    # That the settings are not the paper's bears on its claims, and not on a user's own study.
    on_claims = [caveat for caveat in warnings if "the paper's" in caveat.headline]
    warnings = [caveat for caveat in warnings if caveat not in on_claims]
    on_claims = [*replication_caveats(results, main), *on_claims]
    return Report(
        results,
        {name: _with_chance(table, chance) for name, table in tables.items() if table}
        | ({"settings": settings} if settings else {}),
        {name: _with_chance(plot, chance) for name, plot in plots.items() if plot},
        [caveat.headline for caveat in warnings],
        {
            "answer": answer(results, contrasts, main),
            "games": [*games(results), chance],
            "caveats": warnings,
            "on_claims": on_claims,
            "faults": faults + plot_faults,
            "remarks": remarks(data),
            "contrasts": contrasts,
            "questions": {name: question(each) for name, each in asked.items()},
            "decisions": decisions,
        },
    )


def _with_chance(shown: Captioned, chance: str) -> Captioned:
    """A table or a figure is copied without the page around it, so its caption must say this."""
    if "accuracy" not in " ".join([shown.title, shown.caption, *shown.texts()]):
        return shown
    return replace(shown, caption=f"{shown.caption} {chance}".strip())
