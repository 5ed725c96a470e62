"""The report's tables, by the name of their files."""

from collections.abc import Callable, Sequence

from ray_imitation.analysis import populations, searches
from ray_imitation.analysis.claims import Decision
from ray_imitation.analysis.report.table import Table
from ray_imitation.analysis.results.aggregate import AggregatedResults
from ray_imitation.analysis.tables import (
    agreement,
    ease,
    experts,
    selection,
    trends,
    verdicts,
    winners,
)

# A builder returns None where the sweep has no trials for its table.
TABLES: dict[str, Callable[[AggregatedResults], Table | None]] = {
    "search": searches.search_table,
    "populations": populations.last_round,
    "table_a2": experts.table_a2,
    "table_a1": experts.table_a1,
    "appendix_a3": experts.appendix_a3,
    "table_1": ease.table_1,
    "table_c1": ease.table_c1,
    "ease_given_accuracy": ease.ease_given_accuracy,
    "ease": ease.ease_summary,
    "normality": experts.normality_tests,
    "selection": selection.selection,
    "selection_differences": selection.selection_differences,
    "selection_by_mixture": selection.selection_by_mixture,
    "imitator_topsim": winners.imitators_topsim,
    "traits": winners.traits,
    "attractiveness": winners.by_expert,
    "spread_slopes": trends.spread_slopes,
    "skew_correlations": trends.skew_correlations,
    "receiver_accuracy": selection.receiver_accuracy,
    "generations": trends.generations,
    "claims_by_study": verdicts.by_study,
    "members": populations.members,
    "teachers": populations.teachers,
    "cross_play": populations.cross_play,
}


def build_tables(data: AggregatedResults, decisions: Sequence[Decision]) -> dict[str, Table | None]:
    tables = {name: build(data) for name, build in TABLES.items()}
    return tables | {
        "against_published": agreement.against_published(data, tables),
        "claims": verdicts.claims(decisions),
        "claims_other_settings": verdicts.other_settings(decisions),
    }
