"""Runs in the driver and in MLflow's process: MLflow's settings, address and SQLite database."""

import os
import re
import sqlite3
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from urllib.parse import quote, unquote

DATABASE = "mlflow.db"
ARTIFACTS = "mlartifacts"

_DEFAULTS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_DISABLE_AGENT_HINT": "1",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    # By default one call to a server that is down takes four minutes.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "20",
    "OPENBLAS_NUM_THREADS": "1",
}
_CREDENTIALS = re.compile(r"(?<=://)(?P<user>[^:/@?]*)(:(?P<password>.*))?@")


def environment_for(base: Mapping[str, str]) -> dict[str, str]:
    return _DEFAULTS | {key: value for key, value in base.items() if key != "MLFLOW_TRACKING_URI"}


def sqlite_uri(path: Path) -> str:
    return "sqlite:///" + re.sub(r"[%?#]", lambda found: quote(found[0]), str(path))


def without_credentials(uri: str) -> str:
    return _CREDENTIALS.sub("", uri).partition("?")[0]


def redacted(text: str, uri: str) -> str:
    """The text without anything secret that the address holds."""
    found = _CREDENTIALS.search(uri)
    secrets = [found["password"] or found["user"]] if found else []
    secrets += [part.partition("=")[2] for part in uri.partition("?")[2].split("&")]
    text = text.replace(uri, without_credentials(uri))
    for secret in filter(None, secrets):
        text = text.replace(secret, "***").replace(unquote(secret), "***")
    return text


def connectable(uri: str) -> str:
    """A server's credentials move to the environment, or MLflow would copy them into paths."""
    found = _CREDENTIALS.search(uri)
    if not found or not uri.startswith("http"):
        return uri
    os.environ["MLFLOW_TRACKING_USERNAME"] = unquote(found["user"])
    os.environ["MLFLOW_TRACKING_PASSWORD"] = unquote(found["password"] or "")
    return _CREDENTIALS.sub("", uri)


def create_database(path: Path, artifacts: Path) -> None:
    """Under another name first: one whose creation was cut short is broken for good."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    draft = path.with_name(f"{path.name}.new")
    path.parent.mkdir(parents=True, exist_ok=True)
    # A journal that outlived its database would be played into the new one.
    for stale in (draft, *(Path(f"{each}-journal") for each in (draft, path))):
        stale.unlink(missing_ok=True)
    SqlAlchemyStore(sqlite_uri(draft), artifacts.as_uri()).engine.dispose()
    draft.replace(path)


def follow_move(out: Path) -> None:
    """MLflow keeps absolute paths, so point those of a moved folder at where it is now."""
    here = (out / ARTIFACTS).as_uri()
    with closing(sqlite3.connect(out / DATABASE, timeout=30)) as database, database:
        for table, column in (("experiments", "artifact_location"), ("runs", "artifact_uri")):
            for (old,) in database.execute(f"SELECT DISTINCT {column} FROM {table}").fetchall():
                before, found, rest = (old or "").rpartition(f"/{ARTIFACTS}/")
                if found and before.startswith(("file:", "/")) and old != f"{here}/{rest}":
                    update = f"UPDATE {table} SET {column} = ? WHERE {column} = ?"
                    database.execute(update, (f"{here}/{rest}", old))
