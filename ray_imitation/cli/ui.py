import os
from pathlib import Path

import click

from ray_imitation.cli.common import notice, out_option


@click.command("ui")
@out_option
@click.option("--port", type=click.IntRange(1, 65535), help="[default: 5000, or else a free one]")
def command(out: Path, port: int | None) -> None:
    """Serve MLflow's UI for these results, on loopback."""
    from ray_imitation.tracking.client import MLFLOW_SETTINGS

    notice("Starting MLflow...")
    os.environ.update(MLFLOW_SETTINGS | dict(os.environ))  # before MLflow is imported
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    from ray_imitation.tracking.ui import serve

    out = out.expanduser().absolute()
    serve(out, port, lambda link: click.echo(f"Open {link}  (Ctrl-C stops it)"))
