"""Any text as ASCII that pdflatex sets literally, with no package loaded."""

import re
import unicodedata

from pylatexenc.latexencode import unicode_to_latex

# For other characters, pylatexenc may write macros that need fontenc, amssymb or babel.
_NEEDS_NO_PACKAGE = re.compile(
    r"(?![ÐÞðþĄąĐđĘęĮįŉŊŋŲų])[ -~À-žΑ-ΡΣ-Ωα-ω§°±²³µ·¹–—‘’“”†‡•…⁰⁴-⁹₀-₉←-↓∈−∞≈≠≤≥]"  # noqa: RUF001
)
# Bare, the first three would be read as arguments of the \\ that ends the row above.
_LEFT_BARE = {"[": "{[}", "]": "{]}", "*": "{*}", "`": "{`}", "|": r"{\textbar}"}


def escape_latex(text: str) -> str:
    """A character that plain LaTeX cannot set appears as its code point, such as U+4E2D."""
    return "".join(map(_escaped, " ".join(unicodedata.normalize("NFC", text).split())))


def _escaped(character: str) -> str:
    if not _NEEDS_NO_PACKAGE.fullmatch(character):
        return f"{{[}}U+{ord(character):04X}{{]}}"
    return _LEFT_BARE.get(character) or unicode_to_latex(character)
