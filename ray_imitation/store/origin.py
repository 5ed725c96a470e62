"""Where a plan came from, and a copy of what is needed to train it again."""

import io
import os
import shlex
from collections.abc import Sequence
from importlib.util import decode_source
from pathlib import Path

from pydantic import BaseModel
from ruamel.yaml import YAML

from ray_imitation.spec.grid import Sweep
from ray_imitation.spec.reading import built_in_sweeps
from ray_imitation.spec.trials import digest_of
from ray_imitation.store.files import create_folder
from ray_imitation.store.folder import Store


class Origin(BaseModel, frozen=True):
    # A built-in's name, or a path from the results folder, so that the two can move together.
    file: str = ""  # empty for a mapping
    overrides: tuple[str, ...] = ()
    sources: str = ""  # a folder in store/sources; empty in the plans of release 0.1
    plugins: dict[str, str] = {}  # the digest of each one's text, by its path beside the file
    merged: bool = False  # it was run in another results folder

    @classmethod
    def from_command(cls, command: str) -> "Origin":
        """Release 0.1 kept only the command, with the file as it was typed."""
        match shlex.split(command):
            case ["ray-imitation", "sweep", file, *flags]:
                return cls(file=file, overrides=tuple(flags[1::2]))
        return cls()

    def is_from(self, path: Path | None, store: Store) -> bool:
        if self.file == _address(path, store):
            return True
        # Release 0.1 did not say from which folder the path was typed.
        typed = tuple(part for part in Path(self.file).parts if part != "..")
        is_typed = not (self.sources or self.merged)
        return bool(path and is_typed and path.parts[-len(typed) :] == typed)

    def path(self, store: Store) -> Path | None:
        """The sweep file, if it is still there."""
        path = built_in_sweeps().get(self.file) or (store.out / self.file).resolve()
        return path if self.sources and path.is_file() else None

    def describe(self, store: Store) -> str:
        path = None if self.file in built_in_sweeps() else self.path(store)
        flags = (word for each in self.overrides for word in ("--set", each))
        return shlex.join([str(path or self.file or "run_sweep"), *flags])

    def changed_plugins(self, folders: Sequence[Path]) -> list[str]:
        changed = []
        for name, digest in self.plugins.items():
            path = next((folder / name for folder in folders if (folder / name).is_file()), None)
            if path and digest_of(decode_source(path.read_bytes())) != digest:
                changed.append(name)
        return changed

    def merged_into(self, new: Store, old: Store) -> "Origin":
        file = self.file
        if file and file not in built_in_sweeps():
            typed_in = old.out if self.sources else old.out.parent  # for release 0.1, a guess
            file = _address((typed_in / file).resolve(), new)
        return self.model_copy(update={"file": file, "merged": True})


def keep_origin(sweep: Sweep, store: Store) -> Origin:
    """Write the sweep as one file that stands alone, beside its plug-ins and the files as given."""
    plugins = {
        module.replace(".", "/") + ("/__init__.py" if source.is_package else ".py"): source.text
        for module, source in sweep.code.sources.items()
    }
    texts = {"sweep.yaml": _as_yaml(sweep)} | plugins
    name = digest_of(texts)[:16]
    if not (store.root / "sources" / name).is_dir():
        files = {key: text.encode() for key, text in texts.items()}
        for at, path in enumerate(filter(Path.is_file, sweep.files), 1):
            files[f"as-written/{at}-{path.name}"] = path.read_bytes()
        create_folder(store.root / "sources" / name, files, store.scratch)
    digests = {key: digest_of(text) for key, text in plugins.items()}
    file = _address(sweep.path, store)
    return Origin(file=file, overrides=sweep.overrides, sources=name, plugins=digests)


def _address(path: Path | None, store: Store) -> str:
    if path is None:
        return ""
    if built_in_sweeps().get(path.stem) == path:
        return path.stem
    return os.path.relpath(path, store.out.resolve())


def _as_yaml(sweep: Sweep) -> str:
    text, yaml = io.StringIO(), YAML()
    yaml.dump(sweep.settings, text)
    return text.getvalue()
