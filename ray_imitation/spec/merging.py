"""How a file's settings, or a `--set`, go over those that they extend."""

from collections.abc import Sequence

from pydantic import JsonValue

from ray_imitation.errors import InputError, suggestion
from ray_imitation.spec import limits, ranges

Settings = dict[str, JsonValue]

# Sections that may be a list of mappings, each of which is settings that go together.
_GO_TOGETHER = ("world", "agents", "training", "replace", "imitate")
_COMPONENTS = ("objective", "mixtures")
_NAMED = ("studies", "populations", "contrasts", "plots", "measures")  # the user names their keys


def merged(base: Settings, changes: Settings, where: str = "") -> Settings:
    result = dict(base)
    for key, value in changes.items():
        if value is not None:
            setting = "" if where in _NAMED else key
            result[key] = _over(result.get(key), value, setting, f"{where}.{key}".lstrip("."))
        elif where in ("studies", "populations") and key not in result:
            raise InputError(f"{where}.{key}: is empty, or removes none. {suggestion(key, result)}")
        elif key in result or "." in where or where in _NAMED:
            result.pop(key, None)
        else:
            result[key] = None  # so that a misspelt key is still refused
    return result


def _over(old: JsonValue, new: JsonValue, key: str, where: str) -> JsonValue:
    if where.startswith(("contrasts.", "plots.")):
        key = ""  # the keys there are columns
    if key in _GO_TOGETHER and (isinstance(old, list) or isinstance(new, list)):
        olds, news = (each if isinstance(each, list) else [each] for each in (old, new))
        limits.check_grid(len(olds) * len(news), where)
        if isinstance(new, list):
            _check_kept_together(olds, new, where)
            return [_over(one, other, key, where) for one in olds or [None] for other in new]
        # `imitate: [null, ...]` has a control, which a change to the imitation leaves alone.
        return [None if one is None else _over(one, new, key, where) for one in olds]
    if not isinstance(new, dict):
        return new
    if key in _COMPONENTS and isinstance(old, str | list):
        old = {"use": old}
    if not isinstance(old, dict) or _starts_anew(old, new, key):
        old = {}
    return merged(old, new, where)


def _check_kept_together(olds: Sequence[JsonValue], news: list[JsonValue], where: str) -> None:
    """A list over a list replaces the settings that go together there, or is crossed with them."""
    mappings = [each for each in olds if isinstance(each, dict)]
    together = {k for each in mappings for k in each if any(each[k] != m.get(k) for m in mappings)}
    for new in news:
        if isinstance(new, dict) and together & new.keys() and together - new.keys():
            raise InputError(
                f"{where}: {', '.join(sorted(together))} go together in the list that this one "
                "goes over. Give all of them in each mapping, or none."
            )


def _starts_anew(old: Settings, new: Settings, key: str) -> bool:
    """Another function takes none of the old one's options; another kind of range, not its ends."""
    if ranges.is_range(new):
        return old.keys() & ranges.KINDS != new.keys() & ranges.KINDS
    return key != "agents" and new.get("use", old.get("use")) != old.get("use")
