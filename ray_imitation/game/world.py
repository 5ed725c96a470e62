"""The objects of a world: the training set and the two held-out sets.

Value 0 is held out, except in a world from a file.
"""

import hashlib
import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from ray_imitation.spec.trials import WorldSpec, digest_of

Objects = NDArray[np.int16]  # [objects, attributes]


@dataclass(frozen=True, eq=False)
class Language:
    """All that an imitator needs of an expert, for each training object in order."""

    messages: NDArray[np.int16]  # [objects, positions]
    reconstructions: Objects

    @cached_property
    def digest(self) -> str:
        parts = (self.messages, self.reconstructions)
        hashes = [hashlib.sha256(part.astype("<i2").tobytes()).hexdigest() for part in parts]
        return digest_of([len(self.messages), *hashes])[:16]


@lru_cache(maxsize=16)
def training_objects(world: WorldSpec) -> Objects:
    """A seeded sample in random order, so that its first rows are a random sample too."""
    if world.objects:
        listed = np.array([row.split() for row in world.objects.split(";")], np.int16)
        lots = seeded_integers("world", "train", world.seed).random_raw(len(listed))
        objects = listed[np.argsort(lots, kind="stable")[: world.train_size]]
    else:
        nothing = np.empty((0, world.attributes), np.int16)
        objects = _draw_distinct(world, "train", world.train_size, nothing)
    objects.flags.writeable = False
    return objects


def generalization_objects(world: WorldSpec, limit: int) -> Objects:
    """The in-distribution objects not trained on; `limit` of them if there are more."""
    train = training_objects(world)
    if world.combinations - len(train) > limit:
        return _draw_distinct(world, "generalization", limit, train)
    return _new_rows(_combinations(world.seen_values), train)


def zero_shot_objects(world: WorldSpec, limit: int) -> Objects:
    """The objects with exactly one held-out value; `limit` of them if there are more."""
    if world.sizes:
        return np.empty((0, world.attributes), np.int16)
    if world.attributes * (world.values - 1) ** (world.attributes - 1) > limit:
        return _draw_distinct(world, "zero_shot", limit, training_objects(world))
    others = _combinations(world.seen_values[1:])
    return np.concatenate([np.insert(others, at, 0, axis=1) for at in range(world.attributes)])


def seeded_integers(*key: object) -> np.random.PCG64:
    """Use its `random_raw`: NumPy keeps that stream fixed across releases, and no other."""
    return np.random.PCG64(int(digest_of(key), 16))


def _combinations(seen_values: list[range]) -> Objects:
    numbers = np.arange(math.prod(map(len, seen_values)))
    objects = np.empty((len(numbers), len(seen_values)), np.int16)
    for attribute, values in enumerate(seen_values):
        numbers, place = np.divmod(numbers, len(values))
        objects[:, attribute] = place + values.start
    return objects


def _draw_distinct(world: WorldSpec, split: str, count: int, excluded: Objects) -> Objects:
    source = seeded_integers("world", split, world.seed)
    chosen = excluded
    block = max(count, 1024)
    while len(chosen) < len(excluded) + count:
        drawn = np.empty((block, world.attributes), np.int16)
        for attribute, values in enumerate(world.seen_values):
            drawn[:, attribute] = source.random_raw(block) % len(values) + values.start
        if split == "zero_shot":
            drawn[np.arange(block), source.random_raw(block) % world.attributes] = 0
        chosen = np.concatenate([chosen, _new_rows(drawn, chosen)])
    return chosen[len(excluded) : len(excluded) + count]


def _new_rows(candidates: Objects, known: Objects) -> Objects:
    """The distinct candidates that are not known, in their order."""
    rows = np.concatenate([known, candidates])
    _, first = np.unique(rows.view(f"V{rows.shape[1] * rows.itemsize}"), return_index=True)
    return rows[np.sort(first[first >= len(known)])]
