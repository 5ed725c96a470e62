"""A results folder. docs/store.md describes the layout and its guarantees."""

import hashlib
import json
import os
import re
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ray_imitation.errors import InputError
from ray_imitation.machine import refuse_windows
from ray_imitation.store.records import DamagedError, Files, Record, read_record, seal, unseal

FORMAT = 1


class Store:
    """Anyone may read; only the holder of `writing()` may change anything."""

    def __init__(self, out: str | Path) -> None:
        self.out = Path(out).expanduser().absolute()
        self.root = self.out / "store"
        self.scratch = self.root / "tmp"
        self.damaged: dict[str, str] = {}  # cause, by trial
        self._records: dict[str, Record] = {}
        self._check_format()
        self.list_trials()

    @contextmanager
    def writing(self) -> Iterator[None]:
        refuse_windows()
        try:
            self.root.mkdir(parents=True, exist_ok=True)
            # The wait outlasts `status`, which takes the lock for an instant to see if it is free.
            held = FileLock(self.root / "lock").acquire(timeout=1)
        except Timeout:
            raise InputError(
                f"another sweep is running in {self.out}. Wait for it, or choose another --out. "
                f"If none is, on this host or another, delete its lock: {self.root / 'lock'}"
            ) from None
        except (PermissionError, NotADirectoryError, FileExistsError) as error:
            raise InputError(f"cannot write results to {self.out}: {error.strerror}") from None
        with held:
            self._check_format()
            shutil.rmtree(self.scratch, ignore_errors=True)
            self.discard("running")
            if not (self.root / "format.json").exists():
                marker = json.dumps({"format": FORMAT}).encode() + b"\n"
                replace_file(self.root / "format.json", marker, self.scratch)
            self.list_trials()
            try:
                yield
            finally:
                self.discard("running")

    def is_busy(self) -> bool:
        if not (self.root / "running.json").exists():
            return False
        try:
            with FileLock(self.root / "lock", timeout=0):
                return False
        except Timeout:
            return True
        except OSError:
            return False

    def get(self, trial: str, label: str | None = None) -> Record | None:
        """The record, unless damaged. With `label`, one stored since the listing is found too."""
        if label and (fresh := self._folder(label, trial)).is_dir():
            self._folders[trial] = fresh
            self.damaged.pop(trial, None)
        if trial not in self._records and trial in self._folders and trial not in self.damaged:
            try:
                self._records[trial] = read_record(self._folders[trial], trial)
            except DamagedError as error:
                self.damaged[trial] = str(error)
        return self._records.get(trial)

    def trial_folders(self) -> dict[str, Path]:
        """The folder of each stored trial, damaged ones included."""
        return dict(self._folders)

    def commit(self, trial: str, label: str, files: Files) -> Record:
        if trial in self._folders:
            self.set_aside(trial)
        create_folder(self._folder(label, trial), files, self.scratch)
        self._folders[trial] = self._folder(label, trial)
        self._records[trial] = read_record(self._folders[trial], trial)
        self.forget_attempts(trial)
        return self._records[trial]

    def set_aside(self, trial: str) -> Path:
        folder = self._folders.pop(trial)
        aside = self.root / "damaged" / f"{folder.name}.{int(time.time())}-{uuid.uuid4().hex[:4]}"
        aside.parent.mkdir(exist_ok=True)
        self.damaged.pop(trial, None)
        self._records.pop(trial, None)
        return folder.rename(aside)

    def forget_attempts(self, trial: str) -> None:
        self._checkpoint_path(trial).unlink(missing_ok=True)
        self.discard(f"failures/{trial}")

    def save_checkpoint(self, trial: str, state: bytes) -> None:
        content = hashlib.sha256(state).digest() + state
        replace_file(self._checkpoint_path(trial), content, self.scratch)

    def checkpoint(self, trial: str) -> bytes | None:
        """The last saved state of an unfinished trial, unless it is damaged."""
        with suppress(FileNotFoundError):
            content = self._checkpoint_path(trial).read_bytes()
            if hashlib.sha256(content[32:]).digest() == content[:32]:
                return content[32:]
        return None

    def checkpoint_files(self) -> dict[str, Path]:
        return {path.stem: path for path in (self.root / "checkpoints").glob("*.state")}

    def write(self, name: str, body: dict[str, Any]) -> None:
        """Keep a small document: a plan, a failure's cause, a plug-in's measure."""
        replace_file(self.root / f"{name}.json", seal(body, indent=None), self.scratch)

    def read(self, name: str) -> dict[str, Any] | None:
        """A document, or None if it is absent or damaged. All of them can be made again."""
        try:
            return unseal((self.root / f"{name}.json").read_bytes(), name)[0]
        except (FileNotFoundError, DamagedError):
            return None

    def discard(self, name: str) -> None:
        (self.root / f"{name}.json").unlink(missing_ok=True)

    def names(self, group: str) -> list[str]:
        return sorted(path.stem for path in (self.root / group).glob("*.json"))

    def _folder(self, label: str, trial: str) -> Path:
        return self.root / "trials" / f"{re.sub(r'[^A-Za-z0-9_-]', '_', label)[:80]}-{trial}"

    def _checkpoint_path(self, trial: str) -> Path:
        return self.root / "checkpoints" / f"{trial}.state"

    def list_trials(self) -> None:
        folders = sorted((self.root / "trials").glob("*-*"))
        self._folders = {folder.name.rpartition("-")[2]: folder for folder in folders}

    def must_exist(self) -> "Store":
        if not (self.root / "format.json").exists():
            raise InputError(f"{self.out} holds no results. Give the folder that contains `store`.")
        return self

    def _check_format(self) -> None:
        marker = self.root / "format.json"
        if self.out.exists() and not self.out.is_dir():
            raise InputError(f"{self.out} is a file; the results need a folder")
        if not marker.exists():
            if self.root.is_dir() and {path.name for path in self.root.iterdir()} - {"lock", "tmp"}:
                raise InputError(
                    f"{self.root} has no format.json, so it is not a store of results, or has lost "
                    f'that file. Choose another --out, or restore it: {{"format": {FORMAT}}}'
                )
            return
        try:
            found = int(json.loads(marker.read_bytes())["format"])
        except (ValueError, KeyError, TypeError):
            raise InputError(
                f'{marker} cannot be read; this release writes {{"format": {FORMAT}}}'
            ) from None
        if found > FORMAT:
            raise InputError(
                f"{self.out} has format {found}, and this release of ray-imitation reads up to "
                f"{FORMAT}. Upgrade it, or choose another --out. Nothing was changed."
            )


def replace_file(path: Path, content: bytes, scratch: Path) -> None:
    """Write so that a kill or a power cut leaves the file whole or absent.

    `scratch` is a folder on the same file system, which the next sweep empties.
    """
    draft = _draft(scratch)
    try:
        _write(draft, content)
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    _sync(path.parent)


def create_folder(path: Path, files: dict[str, bytes], scratch: Path) -> None:
    draft = _draft(scratch)
    try:
        draft.mkdir()
        for name, content in files.items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            _write(draft / name, content)
        _sync(draft)
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.rename(path)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    _sync(path.parent)


def delete(path: Path, scratch: Path) -> None:
    (draft := _draft(scratch)).mkdir()
    path.rename(draft / path.name)
    shutil.rmtree(draft)


def size_of(path: Path) -> int:
    size = 0
    for each in (path, *path.rglob("*")):
        with suppress(FileNotFoundError):  # a running sweep's draft
            size += each.stat().st_size if each.is_file() else 0
    return size


def _draft(scratch: Path) -> Path:
    scratch.mkdir(parents=True, exist_ok=True)
    return scratch / uuid.uuid4().hex


def _write(path: Path, content: bytes) -> None:
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError:
        pass  # some network file systems cannot sync a folder
    finally:
        os.close(descriptor)
