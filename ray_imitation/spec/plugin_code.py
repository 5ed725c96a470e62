"""Plug-ins' source code: read once, hashed into trial ids, and imported from memory.

Driver and workers run the very text that was hashed, even if the file is edited meanwhile or a
worker has never seen it.
"""

import ast
import importlib
import importlib.abc
import importlib.machinery
import importlib.util
import linecache
import pkgutil
import sys
import traceback
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

from ray_imitation.errors import InputError
from ray_imitation.spec.trials import digest_of

# An installed package with more Python than this is a library, which workers must have themselves.
MOST_SHIPPED_BYTES = 2_000_000


@dataclass(frozen=True)
class _Source:
    path: str
    text: str
    is_package: bool


@dataclass
class PluginCode(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    folders: Sequence[Path] = ()
    sources: dict[str, _Source] = field(default_factory=dict)
    digests: dict[str, str] = field(default_factory=dict)

    def read(self, module: str) -> str:
        """Take in a module with what it imports from beside it, and return their digest."""
        if module not in self.digests:
            found: dict[str, _Source] = {}
            shipped = self._gather(module.partition(".")[0], found)
            self.digests[module] = digest_of({name: each.text for name, each in found.items()})[:16]
            if shipped:
                self.sources = found | self.sources
        return self.digests[module]

    def resolve(self, reference: str) -> Any:
        self._install()
        return pkgutil.resolve_name(reference)

    def blame(self, error: BaseException) -> str:
        """The error, with the last line of plug-in code that it passed through."""
        told = f"{type(error).__name__}: {error}"
        if isinstance(error, SyntaxError):
            where = f"{error.filename}, line {error.lineno}"
            return f"SyntaxError: {error.msg}\n  {where}: {(error.text or '').strip()}"
        paths = {source.path for source in self.sources.values()}
        for frame in reversed(traceback.extract_tb(error.__traceback__)):
            if frame.filename in paths:
                return f"{told}\n  {frame.filename}, line {frame.lineno}: {frame.line}"
        return told

    def find_spec(
        self, fullname: str, path: Any = None, target: Any = None
    ) -> importlib.machinery.ModuleSpec | None:
        if (source := self.sources.get(fullname)) is None:
            return None
        inside = [str(Path(source.path).parent)] if source.is_package else None
        return importlib.util.spec_from_file_location(
            fullname, source.path, loader=self, submodule_search_locations=inside
        )

    def exec_module(self, module: ModuleType) -> None:
        source = self.sources[module.__name__]
        linecache.cache[source.path] = (0, None, source.text.splitlines(True), source.path)
        exec(compile(source.text, source.path, "exec", dont_inherit=True), vars(module))

    def _install(self) -> None:
        """Become the only finder of its kind, and forget modules that others loaded."""
        others = [finder for finder in sys.meta_path if not isinstance(finder, PluginCode)]
        sys.meta_path[:] = [self, *others]
        for name, module in list(sys.modules.items()):
            loader = getattr(getattr(module, "__spec__", None), "loader", None)
            if loader is not self and (name in self.sources or isinstance(loader, PluginCode)):
                del sys.modules[name]

    def _gather(self, name: str, found: dict[str, _Source]) -> bool:
        """Read a top-level module or package into `found`; say whether it can be shipped."""
        beside = self._beside(name)
        places = [beside] if beside else _installed(name, self.folders)
        files = {key: path for place in places for key, path in _modules(name, place).items()}
        for key, path in files.items():
            text = importlib.util.decode_source(path.read_bytes()) if path.exists() else ""
            found[key] = _Source(str(path), text, path.name == "__init__.py")
        if not beside:
            small = sum(len(source.text) for source in found.values()) <= MOST_SHIPPED_BYTES
            return small and name != "ray_imitation"
        for key in files:
            for imported in _imports(found[key]):
                if imported not in found and self._beside(imported) and not _taken(imported):
                    self._gather(imported, found)
        return True

    def _beside(self, name: str) -> Path | None:
        for folder in self.folders:
            for place in (folder / f"{name}.py", folder / name):
                if name != "ray_imitation" and (place.is_file() or any(place.glob("*.py"))):
                    return place
        return None


def name_is_taken(code: PluginCode, module: str) -> bool:
    """Whether a file beside the sweep would hide a library of the same name."""
    name = module.partition(".")[0]
    return code._beside(name) is not None and _taken(name)


def _taken(name: str) -> bool:
    return name in sys.stdlib_module_names or name in {"numpy", "pandas", "ray", "scipy", "torch"}


def _installed(name: str, folders: Sequence[Path]) -> list[Path]:
    if name == "__main__":
        raise InputError("workers cannot import `__main__`; move the plug-in to a file of its own")
    finders = [finder for finder in sys.meta_path if not isinstance(finder, PluginCode)]
    importlib.invalidate_caches()
    spec = next(filter(None, (finder.find_spec(name, None) for finder in finders)), None)
    if spec is None:
        looked = " or ".join(str(folder) for folder in folders)
        raise InputError(f"there is no {name}.py in {looked}, and no installed package '{name}'")
    if spec.submodule_search_locations:
        return [Path(place) for place in spec.submodule_search_locations]
    return [Path(spec.origin)] if spec.origin and spec.origin.endswith(".py") else []


def _modules(name: str, place: Path) -> dict[str, Path]:
    if place.is_file():
        return {name: place}
    modules = {name: place / "__init__.py"}
    for child in sorted(place.iterdir()):
        if child.suffix == ".py" and child.stem != "__init__":
            modules[f"{name}.{child.stem}"] = child
        elif child.name.isidentifier() and child.is_dir() and any(child.rglob("*.py")):
            modules |= _modules(f"{name}.{child.name}", child)
    return modules


def _imports(source: _Source) -> set[str]:
    names = set()
    for node in ast.walk(ast.parse(source.text, source.path)):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names.add(node.module)
    return {name.partition(".")[0] for name in names}
