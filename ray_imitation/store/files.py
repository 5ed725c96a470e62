"""Writes that a kill or a power cut leaves either whole or absent."""

import os
import shutil
import uuid
from contextlib import suppress
from pathlib import Path


def replace_file(path: Path, content: bytes, scratch: Path) -> None:
    """`scratch` is a folder on the same file system, which the next sweep empties."""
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
