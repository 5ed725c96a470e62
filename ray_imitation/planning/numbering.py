"""The numbers that the symbols, attributes and values of a set's language files get.

Imitators' ids depend on these numbers, so tests/planning/test_language_files.py pins some.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace

from ray_imitation.errors import InputError
from ray_imitation.metrics.messages import natural_order
from ray_imitation.tabular.attributes import label_key
from ray_imitation.tabular.language import LanguageTable
from ray_imitation.tabular.names import listed, name_key
from ray_imitation.tabular.world import FileWorld

Numbering = dict[str, int]


def symbol_numberings(
    tables: Sequence[LanguageTable], numbers: range, notices: list[str]
) -> list[Numbering]:
    """Files written in these `numbers` keep them. All others share one numbering."""
    own = {str(number): number for number in numbers}
    alphabets = [{symbol for message in table.messages for symbol in message} for table in tables]
    kept = set[str]().union(*(each for each in alphabets if each <= own.keys()))
    others = set[str]().union(*(each for each in alphabets if not each <= own.keys()))
    if kept & others:
        kept, others = set(), kept | others
    if len(others) > len(numbers):
        whose = f"{tables[0].title} has" if len(tables) == 1 else "together, the files have"
        end = ", of which one ends a message" if numbers.start else ""
        raise InputError(
            f"{whose} {len(others)} symbols ({listed(_sorted(others))}), and agents.vocab_size "
            f"is {numbers.stop}{end}"
        )
    shared = dict(zip(_sorted(others), numbers, strict=False))
    if kept and shared:
        notices.append(
            "Some language files are written in numbers and some are not. Their symbols are "
            f"matched as {_pairs(shared)}."
        )
    return [own if alphabet <= kept else shared for alphabet in alphabets]


def aligned_attributes(
    tables: Sequence[LanguageTable], names: Sequence[str] | None, notices: list[str]
) -> list[LanguageTable]:
    """The tables with their attributes in the order of `names`, or else of the first table's."""
    orders: dict[frozenset[str], list[str]] = {}
    aligned = []
    for table in tables:
        keys = list(map(name_key, table.attributes))
        # The columns of a report's languages, and of EGG's, are named by their place.
        by_place = [f"attribute_{at + 1}" for at in range(len(keys))]
        own_order = by_place if set(keys) == set(by_place) else keys
        names = names or [table.attributes[keys.index(key)] for key in own_order]
        wanted = list(map(name_key, names))
        unmatched = (key for key in own_order if key not in wanted)
        matched = [key if key in keys else next(unmatched) for key in wanted]
        told = frozenset(keys) in orders
        order = [keys.index(key) for key in orders.setdefault(frozenset(keys), matched)]
        attributes = tuple(table.attributes[at] for at in order)
        pairs = zip(attributes, names, strict=True)
        renamed = {ours: name for ours, name in pairs if name_key(ours) != name_key(name)}
        if renamed and not told:
            notices.append(
                f"{table.title}, and any file with its columns: attributes with other names are "
                f"matched by position: {_pairs(renamed)}. Name them alike to match them by name."
            )
        meanings = [tuple(meaning[at] for at in order) for meaning in table.meanings]
        aligned.append(replace(table, attributes=attributes, meanings=meanings))
    return aligned


def value_numberings(
    tables: Sequence[LanguageTable], values: int, notices: list[str]
) -> list[list[Numbering]]:
    """For each table and attribute, in a world that is drawn and holds its value 0 out."""
    numberings: list[list[Numbering]] = [[] for _ in tables]
    for at in range(len(tables[0].attributes)):
        columns = [_labels(table, at) for table in tables]
        spelling = {key: label for column in reversed(columns) for label, key in column.items()}
        sets = dict.fromkeys(frozenset(column.values()) for column in columns)
        first: Numbering = {}
        for table, column, numbering in zip(tables, columns, numberings, strict=True):
            place = f"{table.title}: '{table.attributes[at]}'"
            if len(column) > values:
                raise InputError(f"{place} has {len(column)} values, and world.values is {values}")
            # A file may lack a value that another has, such as the held-out one.
            wider = [keys for keys in sets if keys >= {*column.values()} and len(keys) <= values]
            codes = _value_codes({key: spelling[key] for key in max(wider, key=len)}, values)
            first = first or codes
            _check_agreement(codes, first, place, tables[0].title, notices)
            numbering.append({label: codes[key] for label, key in column.items()})
    return numberings


def world_numberings(table: LanguageTable, world: FileWorld, notices: list[str]) -> list[Numbering]:
    """For each attribute, in a world from a file. A value that the world lacks has no number."""
    numberings = []
    for at, labels in enumerate(world.labels):
        column, place = _labels(table, at), f"{table.title}: '{table.attributes[at]}'"
        keys, codes = set(column.values()), {label_key(label): n for n, label in enumerate(labels)}
        numbers = {str(code): code for code in codes.values()}
        if keys == numbers.keys() and name_key(table.attributes[at]) == f"attribute_{at + 1}":
            codes = numbers  # A report's languages hold the codes.
        elif len(keys) == len(codes):
            own = {key: code for code, key in enumerate(sorted(keys, key=natural_order))}
            _check_agreement(own, codes, place, "world.from_file", notices)
            codes = own
        if lacking := [label for label in labels if label_key(label) in codes.keys() - keys]:
            raise InputError(f"{place} lacks the world's values {listed(lacking)}")
        numberings.append({label: codes[key] for label, key in column.items() if key in codes})
    return numberings


def _labels(table: LanguageTable, attribute: int) -> dict[str, str]:
    """Each label of an attribute, with its key."""
    return {label: label_key(label) for label in {meaning[attribute] for meaning in table.meanings}}


def _value_codes(spelling: dict[str, str], values: int) -> Numbering:
    """By key. With a label for every value, the first is the held-out one; otherwise none is."""
    numbers = range(0 if len(spelling) == values else 1, values)
    if spelling.keys() <= set(map(str, numbers)):
        return {key: int(key) for key in spelling}
    keys = {(key if key.isdecimal() else label): key for key, label in spelling.items()}
    return {keys[label]: number for label, number in zip(_sorted(keys), numbers, strict=False)}


def _check_agreement(
    codes: Numbering, theirs: Numbering, place: str, other: str, notices: list[str]
) -> None:
    """Other names for the values, or counting from 1 and not 0, leave only their order to go by."""
    named = {code: key for key, code in theirs.items()}
    differing = {key: named[code] for key, code in codes.items() if named.get(code, key) != key}
    if differing.keys() & theirs.keys() and not (_counts(codes) or _counts(theirs)):
        raise InputError(
            f"{place} has the values {listed(codes)}, and {other} has {listed(theirs)}. "
            "Give them the same values."
        )
    if differing:
        notices.append(
            f"{place} has other values than {other}, so they are matched in sorted order: "
            f"{_pairs(differing)}."
        )


def _counts(keys: Collection[str]) -> bool:
    return any(set(keys) == {str(start + at) for at in range(len(keys))} for start in (0, 1))


def _sorted(labels: Collection[str]) -> list[str]:
    return sorted(labels, key=lambda text: (len(text) if text.isdecimal() else 0, text))


def _pairs(matches: dict[str, str] | Numbering) -> str:
    return listed(f"{ours} = {theirs}" for ours, theirs in matches.items())
