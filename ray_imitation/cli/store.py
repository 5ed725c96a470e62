from __future__ import annotations

from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ray_imitation.cli.common import PATH, json_option, notice, out_option, print_json
from ray_imitation.errors import InputError

if TYPE_CHECKING:
    from ray_imitation.store.folder import Store


@click.group("store")
def command() -> None:
    """List, merge and prune results folders."""


@command.command("list")
@out_option
@json_option
def list_(out: Path, as_json: bool) -> None:
    """Show the sweeps that a results folder holds, and how far each has got."""
    from rich.filesize import decimal

    from ray_imitation.store.listing import listing_of

    listing = listing_of(_existing(out))
    if as_json:
        return print_json(asdict(listing))
    for each in listing.sweeps:
        state = "" if each.current else " (earlier)"
        click.echo(f"{each.name}{state}: {each.done:,} of {each.trials:,} trials done")
        click.echo(f"  from     {each.origin}")
        if each.sources:
            click.echo(f"  kept as  {each.sources}")
    for name, cause in listing.damaged.items():
        click.echo(f"damaged  {name}  {cause}")
    click.echo(
        f"{listing.records:,} trials and imported languages, {listing.unused:,} of them in no "
        f"current plan; {listing.checkpoints:,} checkpoints; {decimal(listing.bytes)}."
    )
    return None


@command.command("merge")
@click.argument("other", type=PATH)
@out_option
@json_option
def merge_(other: Path, out: Path, as_json: bool) -> None:
    """Copy in the trials and plans of the results folder OTHER, which is only read."""
    from ray_imitation.store.folder import Store
    from ray_imitation.store.merging import merge

    merged = merge(Store(out), Store(other))
    notice(
        *(f"Left out {name}, damaged in {other}: {why}." for name, why in merged.damaged.items())
    )
    if as_json:
        print_json(asdict(merged))
    else:
        click.echo(
            f"Added {merged.added:,} trials and {merged.checkpoints:,} checkpoints; "
            f"{merged.present:,} trials were here. New plans: {', '.join(merged.plans) or 'none'}."
        )


@command.command("prune")
@out_option
@click.option("--yes", is_flag=True, help="Delete them. Without it, they are only listed.")
@json_option
def prune_(out: Path, yes: bool, as_json: bool) -> None:
    """Delete the trials and files that no current plan uses."""
    from rich.filesize import decimal

    from ray_imitation.store.files import size_of
    from ray_imitation.store.pruning import prune, unused

    store = _existing(out)
    with store.writing() if yes else nullcontext():
        found = unused(store)
        size = sum(map(size_of, found.paths))
        if yes:
            prune(store, found)
    for name in found.unsettled:
        notice(f"'{name}' is not fully planned yet, so all imitators and checkpoints are spared.")
    paths = [str(path.relative_to(store.out)) for path in found.paths]
    if as_json:
        print_json({"deleted": yes, "trials": len(found.trials), "bytes": size, "paths": paths})
    else:
        what = (
            f"{len(found.trials):,} trials and {len(found.others):,} other items, {decimal(size)}"
        )
        last = f"Deleted {what}." if yes else f"Unused: {what}. --yes deletes them."
        click.echo("\n".join([*paths, last]))


def _existing(out: Path) -> Store:
    from ray_imitation.store.folder import Store

    store = Store(out)
    if not (store.root / "format.json").exists():
        raise InputError(f"{store.out} holds no results. Name a results folder with --out.")
    return store
