"""Runs in MLflow's process and in `ui`: an SQLite database that is made, mended or moved."""

import shutil
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path

from ray_imitation.tracking.connection import ARTIFACTS, DATABASE, sqlite_uri

_UNUSABLE = (sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def create_if_absent(path: Path) -> None:
    if not path.exists() or not path.stat().st_size:
        _draft(path).replace(path)


def rebuild_if_unusable(path: Path) -> str:
    """Returns what was done, if anything. The old file is kept."""
    from mlflow.store.db.utils import _get_latest_schema_revision

    if _revision(path) == _get_latest_schema_revision():
        return ""
    kept = path.with_name(f"{path.name}.old-{time.strftime('%Y%m%d-%H%M%S')}")
    shutil.copy(path, kept)
    try:
        draft = _draft(path, upgraded_from=kept)
    except Exception:  # it is newer than this MLflow, or damaged
        draft = _draft(path)
        _copy_rows(kept, draft)
    draft.replace(path)
    return f"{path} was out of date or damaged, and is rebuilt. The old one is now {kept.name}."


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


def latest_experiment(path: Path) -> int | None:
    active = "SELECT experiment_id FROM runs WHERE lifecycle_stage = 'active'"
    with closing(sqlite3.connect(path, timeout=30)) as database:
        return next(
            (id_ for (id_,) in database.execute(f"{active} ORDER BY start_time DESC")), None
        )


def _draft(path: Path, upgraded_from: Path | None = None) -> Path:
    """Under another name first: a database whose creation was cut short is broken for good."""
    from mlflow.store.db.utils import _upgrade_db, create_sqlalchemy_engine
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    draft = path.with_name(f"{path.name}.new")
    # A journal that outlived its database would be played into the new one.
    for stale in (draft, *(Path(f"{each}-journal") for each in (draft, path))):
        stale.unlink(missing_ok=True)
    if upgraded_from:
        shutil.copy(upgraded_from, draft)
        _upgrade_db(engine := create_sqlalchemy_engine(sqlite_uri(draft)))
        engine.dispose()
    SqlAlchemyStore(sqlite_uri(draft), path.with_name(ARTIFACTS).as_uri()).engine.dispose()
    return draft


def _revision(path: Path) -> str | None:
    try:
        with closing(sqlite3.connect(path, timeout=30)) as database:
            return database.execute("SELECT max(version_num) FROM alembic_version").fetchone()[0]
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode not in _UNUSABLE:
            raise  # busy, say
        return None


def _copy_rows(old: Path, new: Path) -> None:
    """The runs with their notes, in the columns that both schemas have: all of them, or none."""
    tables = "experiments experiment_tags runs tags params metrics latest_metrics"
    with suppress(sqlite3.DatabaseError), closing(sqlite3.connect(new)) as database, database:
        database.execute("ATTACH ? AS old", (str(old),))
        for table in tables.split():
            columns = "SELECT name FROM pragma_table_info(?, ?)"
            shared = database.execute(
                f"{columns} INTERSECT {columns}", (table, "old", table, "main")
            )
            names = ", ".join(f'"{name}"' for (name,) in shared)
            database.execute(f"REPLACE INTO main.{table} ({names}) SELECT {names} FROM old.{table}")
