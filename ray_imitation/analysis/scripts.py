"""What the short scripts in the repository's analysis/ folder have in common."""

import argparse

from ray_imitation.analysis.claims.caveats import caveats
from ray_imitation.analysis.report.table import Table
from ray_imitation.analysis.results.aggregate import Units
from ray_imitation.analysis.results.loading import load_results
from ray_imitation.analysis.units import build_units
from ray_imitation.errors import InputError


def units_from_arguments(description: str | None) -> Units:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("sweep", nargs="?", default="quick", help="its name (default: quick)")
    parser.add_argument("--out", default="runs", help="where results live (default: runs)")
    arguments = parser.parse_args()
    try:
        return build_units(load_results(arguments.sweep, out=arguments.out))
    except InputError as error:
        parser.error(str(error))


def print_tables(units: Units, *tables: Table | None) -> None:
    for caveat in caveats(units):
        print(f"{caveat.headline} {caveat.detail}\n")
    present = [str(table) for table in tables if table]
    print("\n".join(present) or "This sweep has no finished trials for these tables.")
