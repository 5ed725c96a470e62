"""Runs in the driver and in MLflow's process: MLflow's settings and its address."""

import os
import re
from collections.abc import Mapping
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


def sqlite_path(uri: str) -> Path | None:
    path = uri.removeprefix("sqlite:///")
    return None if path == uri else Path(path.partition("?")[0]).resolve()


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
