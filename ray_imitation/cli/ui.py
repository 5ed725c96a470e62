import os
import socket
import sqlite3
from pathlib import Path

import click

from ray_imitation.cli.common import out_option
from ray_imitation.errors import InputError


@click.command("ui")
@out_option
@click.option("--port", type=click.IntRange(1, 65535), default=5000, show_default=True)
def command(out: Path, port: int) -> None:
    """Serve MLflow's UI for these results, on loopback."""
    from ray_imitation.tracking import connection
    from ray_imitation.tracking.ui import serve

    out = out.expanduser().absolute()
    if not (out / connection.DATABASE).is_file():
        raise InputError(
            f"there is no {connection.DATABASE} in {out}. A sweep makes it, also from stored "
            "results."
        )
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError as error:
        raise InputError(f"--port: cannot use {port} ({os.strerror(error.errno or 0)})") from None
    try:
        connection.follow_move(out)
    except sqlite3.Error as error:
        raise InputError(
            f"{out / connection.DATABASE}: {error}. Delete it, and the next sweep makes it again."
        ) from None
    click.echo("Starting MLflow...", err=True)
    url = f"http://127.0.0.1:{port}/#/experiments?workflowType=machine_learning"
    serve(out, port, lambda: click.echo(f"Open {url}  (Ctrl-C stops it)"))
