"""Users' language files as experts: one message for each of the world's training objects.

An imitator hears several experts at once, so a symbol, an attribute or a value must get the same
number in every file of a set. All of them are therefore coded together.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ray_imitation.errors import InputError
from ray_imitation.game.world import Language, training_objects
from ray_imitation.metrics.marks import likely_mark
from ray_imitation.planning.numbering import (
    Numbering,
    aligned_attributes,
    symbol_numberings,
    value_numberings,
    world_numberings,
)
from ray_imitation.spec.expert_sets import ExpertSet
from ray_imitation.spec.trials import Labels, WorldSpec
from ray_imitation.tabular.language import LanguageTable
from ray_imitation.tabular.world import without_marks


def languages_of(
    tables: Sequence[LanguageTable], expert_set: ExpertSet, notices: list[str]
) -> list[Language]:
    world, length = expert_set.world, expert_set.channel[1]
    for table in tables:
        _check_attributes(table, world)
        _check_lengths(table, length, expert_set.end_symbol)
    numbered = zip(*_numbered(tables, expert_set, notices), strict=True)
    return [_language(*each, world, length) for each in numbered]


def labels_of(tables: Sequence[LanguageTable], expert_set: ExpertSet) -> Labels | None:
    """The user's names in the set's world file and in the tables that `languages_of` accepted."""
    world = expert_set.file_world
    if not tables:
        return Labels(attributes=world.attributes, values=world.labels) if world else None
    tables, values, symbols = _numbered(tables, expert_set, [])
    by_attribute = (_names(each, expert_set.world.values) for each in zip(*values, strict=True))
    words = _names(symbols, expert_set.channel[0])
    # If some files are written in numbers, no one alphabet serves the whole set.
    in_words = all(any(str(code) != word for word, code in each.items()) for each in symbols)
    separator = max((table.separator for table in tables), key=len)
    return Labels(
        attributes=world.attributes if world else tables[0].attributes,
        values=world.labels if world else tuple(by_attribute),
        symbols=words if in_words else (),
        separator=separator if in_words else " ",
    )


def _names(numberings: Sequence[Numbering], count: int) -> tuple[str, ...]:
    names = {code: name for each in reversed(numberings) for name, code in each.items()}
    return tuple(names.get(code, "") for code in range(count))


def _numbered(
    tables: Sequence[LanguageTable], expert_set: ExpertSet, notices: list[str]
) -> tuple[list[LanguageTable], list[list[Numbering]], list[Numbering]]:
    """The tables with their attributes in one order, and each one's values and symbols."""
    if file_world := expert_set.file_world:
        tables = aligned_attributes(tables, file_world.attributes, notices)
        values = [world_numberings(table, file_world, notices) for table in tables]
    else:
        tables = aligned_attributes(tables, None, notices)
        values = value_numberings(tables, expert_set.world.values, notices)
    numbers = range(expert_set.end_symbol, expert_set.channel[0])
    return tables, values, symbol_numberings(tables, numbers, notices)


def ended_at_zero(table: LanguageTable, vocab_size: int) -> LanguageTable:
    """For agents with an end symbol, and a file that names none: their own numbers end at 0."""
    used = {symbol for message in table.messages for symbol in message}
    notice = None
    if not used <= set(map(str, range(vocab_size))):
        if mark := "0" if "0" in used else likely_mark(table.messages):
            notice = f"'{mark}' counts as an ordinary symbol. If it is not, give `eos` or `pad`."
    else:
        if any("0" in said and set(said[said.index("0") :]) != {"0"} for said in table.messages):
            notice = (
                "0 ends a message, so the symbols that follow it are left out. If 0 is an ordinary "
                "symbol, give `eos`: the file's own end symbol, or one that it does not use."
            )
        table = without_marks(table, eos="0", pad=None)
    told = (f"{table.title}: {notice}",) if notice else ()
    return replace(table, notices=table.notices + told)


def _check_attributes(table: LanguageTable, world: WorldSpec) -> None:
    if len(table.attributes) != world.attributes:
        raise InputError(
            f"{table.title} has {len(table.attributes)} attributes ({', '.join(table.attributes)})"
            f", and the world has {world.attributes}. Name them with `attribute_columns`, tell "
            "several languages apart with `by`, or take the file's world with world.from_file."
        )


def _check_lengths(table: LanguageTable, length: int, may_end: bool) -> None:
    for line, message in zip(table.lines, table.messages, strict=True):
        if len(message) > length or (len(message) < length and not may_end):
            advice = " For shorter messages, set agents.end_symbol to true."
            raise InputError(
                f"{table.path}, line {line}: the message has {len(message)} symbols, and "
                f"agents.message_length is {length}.{advice if len(message) < length else ''}"
            )


def _language(
    table: LanguageTable,
    values: Sequence[Numbering],
    symbols: Numbering,
    world: WorldSpec,
    length: int,
) -> Language:
    spoken: dict[tuple[int, ...], tuple[str, ...]] = {}
    for line, meaning, message in zip(table.lines, table.meanings, table.messages, strict=True):
        key = tuple(codes.get(label, -1) for codes, label in zip(values, meaning, strict=True))
        # A value that the world lacks belongs to no training object.
        if -1 not in key and spoken.setdefault(key, message) != message:
            raise InputError(
                f"{table.path}, line {line}: this object has another message further up, and an "
                "expert has one for each. Pick the rows with `where`, or part them with `by`."
            )
    objects = training_objects(world)
    wanted = list(map(tuple, objects.tolist()))
    if absent := [key for key in wanted if key not in spoken]:
        labels = [{number: label for label, number in codes.items()} for codes in values]
        example = " ".join(of.get(at, str(at)) for of, at in zip(labels, absent[0], strict=True))
        advice = (
            "take world.from_file from a file that lists only objects that all experts have"
            if world.sizes
            else "match world.seed and train_size, or train on the file's own with world.from_file"
        )
        raise InputError(
            f"{table.title} has no message for {len(absent):,} of the world's {len(wanted):,} "
            f"training objects, such as ({example}). Give every object, or {advice}."
        )
    messages = np.zeros((len(wanted), length), np.int16)
    for row, key in zip(messages, wanted, strict=True):
        row[: len(spoken[key])] = [symbols[symbol] for symbol in spoken[key]]
    return Language(messages, objects)
