from pathlib import Path

import click

from ray_imitation.cli.common import notice, out_option


@click.command("ui")
@out_option
@click.option("--port", type=click.IntRange(1, 65535), help="[default: 5000, or else a free one]")
def command(out: Path, port: int | None) -> None:
    """Serve MLflow's UI for these results, on loopback."""
    from ray_imitation.tracking.ui import serve

    notice("Starting MLflow...")
    out = out.expanduser().absolute()
    serve(out, port, lambda link: click.echo(f"Open {link}  (Ctrl-C stops it)"))
