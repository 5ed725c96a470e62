"""A user's language file as an expert: one message for each of the world's training objects."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from ray_imitation.errors import InputError
from ray_imitation.game.world import Language, training_objects
from ray_imitation.spec.sources import FileSource
from ray_imitation.spec.trials import WorldSpec
from ray_imitation.tabular.language import read_language


def language_from_file(
    path: Path,
    source: FileSource,
    world: WorldSpec,
    vocab_size: int,
    length: int,
    notices: list[str],
) -> Language:
    table = read_language(
        path, message_column=source.message_column, attribute_columns=source.attribute_columns
    )
    notices += table.notices
    if len(table.attributes) != world.attributes:
        raise InputError(
            f"{path} has {len(table.attributes)} attributes ({', '.join(table.attributes)}), and "
            f"world.attributes is {world.attributes}"
        )
    for line, message in zip(table.lines, table.messages, strict=True):
        if len(message) != length:
            raise InputError(
                f"{path}, line {line}: the message has {len(message)} symbols, and "
                f"agents.message_length is {length}. Pad short messages with a symbol of their own."
            )
    symbols = _codes(
        (symbol for message in table.messages for symbol in message), range(vocab_size)
    )
    if len(symbols) > vocab_size:
        raise InputError(
            f"{path} has {len(symbols)} symbols, and agents.vocab_size is {vocab_size}"
        )
    codes = [
        _value_codes(labels, world.values, f"{path}: '{name}'")
        for name, labels in zip(table.attributes, zip(*table.meanings, strict=True), strict=True)
    ]
    spoken: dict[tuple[int, ...], tuple[str, ...]] = {}
    for line, meaning, message in zip(table.lines, table.meanings, table.messages, strict=True):
        key = tuple(code[label] for code, label in zip(codes, meaning, strict=True))
        if spoken.setdefault(key, message) != message:
            raise InputError(f"{path}, line {line}: this object has another message further up")
    objects = training_objects(world)
    wanted = list(map(tuple, objects.tolist()))
    if absent := [key for key in wanted if key not in spoken]:
        labels = [{number: label for label, number in code.items()} for code in codes]
        example = " ".join(
            known.get(at, str(at)) for known, at in zip(labels, absent[0], strict=True)
        )
        raise InputError(
            f"{path} has no message for {len(absent):,} of the world's {len(wanted):,} training "
            f"objects, such as ({example}). Give every object, or match world.seed and train_size."
        )
    messages = [[symbols[symbol] for symbol in spoken[key]] for key in wanted]
    return Language(np.array(messages, np.int16), objects)


def _value_codes(labels: Iterable[str], values: int, where: str) -> dict[str, int]:
    """With a label for every value, the first is the held-out one; otherwise none is."""
    distinct = set(labels)
    if len(distinct) > values:
        raise InputError(f"{where} has {len(distinct)} values, and world.values is {values}")
    return _codes(distinct, range(0 if len(distinct) == values else 1, values))


def _codes(labels: Iterable[str], numbers: range) -> dict[str, int]:
    """Labels that are such numbers keep them. Others are numbered in sorted order."""
    distinct = set(labels)
    if distinct <= set(map(str, numbers)):
        return {label: int(label) for label in distinct}
    ordered = sorted(distinct, key=lambda text: (len(text) if text.isdecimal() else 0, text))
    return {label: number for number, label in enumerate(ordered, numbers.start)}
