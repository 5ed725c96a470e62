"""From a name, a path or a mapping to plain settings, with `extends` and `--set` applied."""

import math
import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from itertools import count
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.nodes import CollectionNode, Node

from ray_imitation.errors import InputError, suggestion
from ray_imitation.spec import limits
from ray_imitation.spec.merging import Settings, merged
from ray_imitation.tabular.decoding import read_text

SweepSource = str | os.PathLike[str] | Mapping[str, Any]

_PACKAGE = Path(__file__).resolve().parents[1]
_DEEPEST = 20


@dataclass(frozen=True)
class Document:
    origin: str  # for messages
    settings: Settings
    folders: tuple[Path, ...]  # where plug-ins may lie
    files: tuple[Path, ...] = ()  # its own, and those that it extends
    notices: tuple[str, ...] = ()


def built_in_sweeps() -> dict[str, Path]:
    # A wheel has them inside the package, and a checkout beside it.
    folder = _PACKAGE / "sweeps" if (_PACKAGE / "sweeps").is_dir() else _PACKAGE.parent / "sweeps"
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def read_sweep(source: SweepSource, overrides: Sequence[str] = ()) -> Document:
    if isinstance(source, Mapping):
        own = {"name": "sweep"} | _plain(source, "the sweep", count())
        document = _extend(Document("the sweep", own, (Path.cwd(),)), ())
    else:
        document = _read_file(locate(source, Path.cwd()), ())
    settings = document.settings
    for override in overrides:
        settings = merged(settings, _anchor(_parse_override(override), Path.cwd()))
    origin = f"{document.origin} with --set" if overrides else document.origin
    notices = tuple(_added(document.settings, settings))
    return replace(document, origin=origin, settings=settings, notices=notices)


def _added(before: Settings, after: Settings) -> Iterator[str]:
    """A misspelt name in a `--set` would add a whole study."""
    for section in ("studies", "populations"):
        old, new = (each.get(section) or {} for each in (before, after))
        if isinstance(old, dict) and isinstance(new, dict):
            for name in (name for name in new if name not in old):
                nearest = "".join(f" Did you mean '{n}'?" for n in get_close_matches(name, old, 1))
                yield f"--set adds '{name}' to `{section}`, which had no such entry.{nearest}"


def locate(source: str | os.PathLike[str], folder: Path) -> Path:
    built_in = built_in_sweeps()
    if isinstance(source, str) and source in built_in:
        return built_in[source]
    path = folder / Path(source).expanduser()
    if not path.is_file():
        known = suggestion(source, built_in)
        raise InputError(f"'{source}' is neither a file nor a built-in sweep. {known}")
    return path


def _load(path: Path) -> Settings:
    settings = _parse(read_text(path, limits.FILE_BYTES), str(path))
    if not isinstance(settings, dict):
        found = "is empty" if settings is None else "is not a YAML mapping"
        raise InputError(f"{path} {found}; a sweep file has lines such as `extends: quick`")
    if settings.get("name") is None:
        settings["name"] = path.stem
    return settings


def _read_file(path: Path, children: tuple[Path, ...]) -> Document:
    path = path.resolve()
    if path in children:
        raise InputError(f"{children[-1]}: extends: {path} extends itself in the end")
    return _extend(Document(str(path), _load(path), (path.parent,), (path,)), (*children, path))


def _extend(own: Document, children: tuple[Path, ...]) -> Document:
    settings = _anchor(own.settings, own.folders[0])
    extends = settings.pop("extends", None)
    if extends is None:
        return replace(own, settings=merged({}, settings))
    try:
        if not isinstance(extends, str):
            raise InputError("give one built-in name or one path")
        path = locate(extends, own.folders[0])
    except InputError as error:
        raise InputError(f"{own.origin}: extends: {error}") from None
    parent = _read_file(path, children)
    try:
        settings = merged(parent.settings, settings)
    except InputError as error:
        raise InputError(f"{own.origin}: {error}") from None
    folders = tuple(dict.fromkeys(own.folders + parent.folders))
    return Document(own.origin, settings, folders, own.files + parent.files)


def _anchor(settings: Settings, folder: Path) -> Settings:
    """Make paths absolute, since each is relative to the file that gives it."""

    def absolute(path: Any) -> Any:
        if isinstance(path, list):
            return [absolute(each) for each in path]
        if isinstance(path, dict) and "path" in path:
            return path | {"path": absolute(path["path"])}
        return str(folder / Path(path).expanduser()) if isinstance(path, str) else path

    experts = settings.get("experts")
    sources = experts.get("sources") if isinstance(experts, dict) else None
    for entries, key in ((sources, "path"), (settings.get("world"), "from_file")):
        for entry in entries if isinstance(entries, list) else [entries]:
            if isinstance(entry, dict) and key in entry:
                entry[key] = absolute(entry[key])
    return settings


def _parse_override(override: str) -> Settings:
    key, equals, text = override.partition("=")
    parts = key.strip().split(".")
    if not equals or not all(parts) or not text.strip():
        raise InputError(f"--set {override}: write it as dotted.key=value")
    value = _parse(text, f"--set {override}")
    for part in reversed(parts):
        value = {part: value}
    return value


def _parse(text: str, origin: str) -> Any:
    # Text pasted from a web page is often indented with no-break spaces.
    text = text.replace("\N{NO-BREAK SPACE}", " ")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            # Merge keys are multiplied out while loading, so count before that.
            _count_nodes(YAML(typ="safe", pure=True).compose(text), origin, count())
            return _plain(YAML(typ="safe", pure=True).load(text), origin, count())
    except InputError:
        raise
    except (YAMLError, RecursionError, ValueError, TypeError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f"{origin}, line {mark.line + 1}" if mark else origin
        problem = getattr(error, "problem", None) or str(error).splitlines()[0]
        hint = " (indent with spaces, not tabs)" if "'\\t'" in problem else ""
        raise InputError(f"{where}: not valid YAML: {problem[:200]}{hint}") from None


def _count_nodes(node: Node | None, origin: str, counter: Iterator[int]) -> None:
    if next(counter) > 2 * limits.FILE_VALUES:  # keys are nodes too
        raise InputError(f"{origin}: more than {limits.FILE_VALUES:,} values, with its aliases")
    if isinstance(node, CollectionNode):
        for child in node.value:
            for part in child if isinstance(child, tuple) else [child]:
                _count_nodes(part, origin, counter)


def _plain(value: Any, origin: str, counter: Iterator[int], keys: tuple[str, ...] = ()) -> Any:
    """A copy made of JSON's types. Counting stops a mapping that holds itself."""
    if next(counter) > limits.FILE_VALUES or len(keys) > _DEEPEST:
        raise InputError(f"{origin}: more than {limits.FILE_VALUES:,} values, or nested too deep")
    if isinstance(value, Mapping):
        return {str(k): _plain(v, origin, counter, (*keys, str(k))) for k, v in value.items()}
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple | range):
        return [_plain(item, origin, counter, (*keys, "")) for item in value]
    where = f"{origin}: {'.'.join(filter(None, keys))}"
    if isinstance(value, float) and not math.isfinite(value):
        raise InputError(f"{where}: must be a finite number")
    if callable(value):
        raise InputError(f"{where}: name a plug-in as 'module:attribute', so that workers find it")
    return value if value is None or isinstance(value, bool | int | float) else str(value)
