"""Names as people retype them."""

import re
import unicodedata
from collections.abc import Iterable

NUMBER = re.compile(r"[+\-−]?[\d.,]+(?:[eE][+-]?\d+)?")
ID_NAME = re.compile(r"|#|unnamed: \d+|(.*[ _])?(id|idx|index)|row|no\.?|nr\.?")
# Columns that tell languages or runs apart, and describe no object.
GROUP_NAME = re.compile(
    r"(lang(uage)?|expert|agent|sender|speaker|participant|subject|user|worker|pair|dyad|chain"
    r"|group|condition|model|seed|run|epoch|step|generation|round|block|game|trial)"
    r"([ _.]?(id|no|nr|num|number|name))?"
)


def name_key(name: object) -> str:
    """Equal for names that differ only in letter case, width or spacing."""
    return " ".join(unicodedata.normalize("NFKC", str(name)).casefold().split())


def first_spellings(names: Iterable[str]) -> list[str]:
    """Each name as it was first spelled."""
    seen: dict[str, str] = {}
    return [seen.setdefault(name_key(name), name) for name in names]


def lookalike_notices(names: Iterable[str], column: str) -> list[str]:
    """For names that differ only in a last punctuation mark, which may or may not be a slip."""
    first: dict[str, str] = {}
    return [
        f"'{other}' and '{name}' in column '{column}' count as different."
        for name in dict.fromkeys(names)
        if (other := first.setdefault(name.rstrip(".,;:") or name, name)) != name
    ]


def listed(names: Iterable[object], most: int = 20) -> str:
    quoted = [f"'{name}'" for name in names]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest
