"""`{range: [0, 1], count: 5}` and `log_range`: a list of values, or what a search draws from."""

import warnings
from collections.abc import Callable, Iterator
from typing import Annotated, Any, Self

from pydantic import Field, JsonValue, model_validator

from ray_imitation.errors import InputError
from ray_imitation.spec import limits
from ray_imitation.spec.sections import Number, Section, Whole, validated
from ray_imitation.spec.trials import digest_of

KINDS = frozenset({"range", "log_range"})
_WHOLE_SETTINGS = ("hidden_size", "embedding_size", "batch_size")

Ends = Annotated[list[Number], Field(min_length=2, max_length=2)]


class Range(Section):
    range: Ends | None = None
    log_range: Ends | None = None
    count: Annotated[Whole, Field(ge=2, le=limits.RANGE_COUNT)] | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if self.range and self.log_range:
            raise ValueError("give `range` or `log_range`, not both")
        if self.log_range and min(self.log_range) <= 0:
            raise ValueError("both ends of a log_range must be above 0")
        return self

    def at(self, share: float, digits: int) -> int | float:
        """The value this far from the first end to the second."""
        low, high = self.range or self.log_range or (0, 0)
        value = low * (1 - share) + high * share if self.range else low * (high / low) ** share
        if self.range and abs(value) < 1e-13 * abs(high - low):
            return 0  # significant digits would keep the rounding error
        rounded = float(f"{value:.{digits}g}")
        return int(rounded) if rounded.is_integer() else rounded


Draw = Callable[[Range, str], int | float]


def is_range(value: object) -> bool:
    return (
        isinstance(value, dict)
        and "use" not in value
        and any(isinstance(value.get(kind), list) for kind in KINDS)
    )


def with_ranges_listed(value: JsonValue, key: str = "", draw: Draw | None = None) -> Any:
    """A copy with each range as its list of values. One with no `count` is left to `draw`."""
    if is_range(value):
        found = validated(Range, value, key)
        if found.count:
            return [found.at(step / (found.count - 1), 12) for step in range(found.count)]
        if draw is None:
            raise InputError(f"{key}.count: say how many values to take from this range")
        return [draw(found, key)]
    if isinstance(value, dict):
        return {
            name: with_ranges_listed(each, f"{key}.{name}".lstrip("."), draw)
            for name, each in value.items()
        }
    if isinstance(value, list):
        parts = [(is_range(each), with_ranges_listed(each, key, draw)) for each in value]
        return [item for spliced, part in parts for item in (part if spliced else [part])]
    return value


def drawn_settings(value: JsonValue, key: str, samples: int, seed: int) -> Iterator[Any]:
    """Copies with a value from each range that has no `count`, spread by Sobol's sequence."""
    from scipy.stats import qmc

    ranges: list[Range] = []

    def note(found: Range, key: str) -> float:
        ranges.append(found)
        return 0

    with_ranges_listed(value, key, note)
    if not ranges:
        raise InputError(
            f"{key}.search: there is nothing to search. Give a range with no `count` under "
            "`training`, `agents` or `objective`, such as learning_rate: {log_range: [1e-4, 1e-1]}"
        )
    # Our own shift, since SciPy's scrambling may change with its release, and ids with it.
    shift = [int(digest_of(["search", seed, at])[:13], 16) / 16**13 for at in range(len(ranges))]
    with warnings.catch_warnings(action="ignore"):  # it would prefer a power of 2
        points = (qmc.Sobol(len(ranges), scramble=False).random(samples) + shift) % 1
    for point in points.tolist():

        def draw(found: Range, key: str, shares: Iterator[float] = iter(point)) -> int | float:  # noqa: B008
            drawn = found.at(next(shares), 4)
            return round(drawn) if key.endswith(_WHOLE_SETTINGS) else drawn

        yield with_ranges_listed(value, key, draw)
