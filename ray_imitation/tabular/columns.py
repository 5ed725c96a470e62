"""Whether a column of a language file may be something other than an attribute.

These tests never choose a reading. They only decide whether the user has to choose one.
"""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from math import comb, prod

import numpy as np

from ray_imitation.metrics.codes import Undefined
from ray_imitation.metrics.meanings import Columns, Meanings, may_be_quantity, split_column
from ray_imitation.metrics.messages import Message, encode_messages
from ray_imitation.metrics.reading import Reading
from ray_imitation.metrics.topographic import hamming_distances, message_distances

ID_NAME = re.compile(r"|#|unnamed: \d+|(.*[ _])?(id|idx|index)|row|no\.?|nr\.?")
# Words in the names of columns that say who spoke, when, and with what result.
SPEAKER = "lang language expert agent sender speaker participant subject subj user worker player "
SPEAKER += "pair dyad chain generation gen model seed run"
OCCASION = "group condition session phase task epoch step iteration round block game trial id split"
_OUTCOME = "rt time timestamp date duration correct accuracy acc score success reward loss guess "
_OUTCOME += "response prediction rating confidence note notes comment comments remark"
_LEAST_ROWS = 6  # in fewer, one attribute may well follow from another by chance


def has_word(name: str, words: str) -> bool:
    found = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)
    return not set(words.split()).isdisjoint(map(str.lower, found))


def doubtful_columns(columns: Columns, messages: Sequence[Message]) -> list[str]:
    """The columns whose name, or whose relation to the others, is unlike an attribute's."""
    if len({name.rstrip("0123456789") for name in columns}) == 1:
        return []  # one column, or a0, a1, a2, ...
    doubtful = {name for name in columns if has_word(name, f"{SPEAKER} {OCCASION} {_OUTCOME}")}
    sizes = {name: len(set(cells)) for name, cells in columns.items()}
    # Bits may be one-hots, and quantities are asked about later.
    tested = [
        n
        for n, c in columns.items()
        if sizes[n] > 1 and {*c} - {"0", "1"} and not may_be_quantity(n, c)
    ]
    if len(next(iter(columns.values()))) < _LEAST_ROWS:
        tested = []

    def distinct(names: Iterable[str]) -> int:
        return len(set(zip(*(columns[name] for name in names), strict=True)))

    for name in tested:
        # It decides other columns: it is the object's id, or names a group and they describe it.
        decided = [n for n in columns if sizes[n] > 1 and distinct([name, n]) == sizes[name]]
        if len(decided) > 1:
            doubtful |= {name} if sizes[name] == distinct(columns) else {*decided}
    for name in columns if len(columns) < 20 else ():
        others = [other for other in columns if other != name and other not in doubtful]
        grid = prod(sizes[other] for other in others) >= _LEAST_ROWS and len(others) > 1
        if grid and prod(sizes[n] for n in others) == distinct(others) == distinct([*others, name]):
            doubtful.add(name)  # the others have every combination, and it adds no object
        elif messages and _changes_the_language(
            columns[name], {n: columns[n] for n in others}, messages
        ):
            doubtful.add(name)
    return [name for name in columns if name in doubtful]


def _changes_the_language(
    cells: Sequence[str], others: Columns, messages: Sequence[Message]
) -> bool:
    """Whether similar objects have similar messages within each of its values, but not across."""
    split = (split_column(name, each, Reading()).items() for name, each in others.items())
    labels = {name: list(each) for parts in split for name, each in parts}
    if len(labels) < 2 or len(cells) < 2 * _LEAST_ROWS:
        return False
    rows = np.random.default_rng(0).permutation(len(cells))[:500].tolist()
    codes = Meanings({"": list(cells), **labels}, {}).only(rows).codes()
    across, in_meanings = hamming_distances(codes[:, :1]) > 0, hamming_distances(codes[:, 1:])
    try:
        in_messages = message_distances(encode_messages([messages[at] for at in rows]))
    except Undefined:
        return False
    if min(across.sum(), (~across).sum()) < 20:
        return False
    with np.errstate(invalid="ignore"):
        within, between = (
            np.corrcoef(in_meanings[p], in_messages[p])[0, 1] for p in (~across, across)
        )
    return bool(within > 0.5 and between < within / 3)


def dividing_columns(
    columns: Columns,
    groups: Sequence[Hashable],
    objects: Sequence[Hashable],
    messages: Sequence[Message],
) -> list[str]:
    """The columns that seem to divide `groups` further, into several languages."""

    def conflicts(labels: Iterable[Hashable]) -> int:
        """The pairs of rows that have one label and one object, but two messages."""
        keys = list(zip(labels, objects, strict=True))
        alike = (Counter(each).values() for each in (keys, zip(keys, messages, strict=True)))
        same_object, same_message = (sum(comb(count, 2) for count in each) for each in alike)
        return same_object - same_message

    found = []
    names = [name for name in columns if has_word(name, SPEAKER) or not has_word(name, _OUTCOME)]
    for name in sorted(names, key=lambda n: (not has_word(n, SPEAKER), conflicts(columns[n]))):
        finer = list(zip(groups, columns[name], strict=True))
        if len(set(groups)) < len(set(finer)) <= len(finer) / 3:
            before, after = conflicts(groups), conflicts(finer)
            if has_word(name, SPEAKER) or (before >= 3 and 2 * after < before):
                found.append(name)
                groups = finer
    return found
