"""Any text as ASCII that pdflatex sets literally, with no package loaded."""

import re
import unicodedata

_TEXT = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # Bare, these would be read as arguments of the \\ that ends the row above.
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    '"': "''",
    "`": "{`}",
    "–": "--",
    "—": "---",
    "‘": "{`}",  # noqa: RUF001
    "’": "'",
    "“": "{``}",
    "”": "''",
    "…": r"\ldots{}",
    "†": r"\dag{}",
    "‡": r"\ddag{}",
    "§": r"\S{}",
    "ß": r"\ss{}",
    "ø": r"\o{}",
    "Ø": r"\O{}",
    "ł": r"\l{}",
    "Ł": r"\L{}",
    "æ": r"\ae{}",
    "œ": r"\oe{}",
}
_MATH_NAMES = (
    "α alpha β beta γ gamma δ delta ε varepsilon ζ zeta η eta θ theta ι iota κ kappa λ lambda "  # noqa: RUF001
    "μ mu µ mu ν nu ξ xi π pi ρ rho σ sigma τ tau υ upsilon φ phi χ chi ψ psi ω omega Γ Gamma "  # noqa: RUF001
    "Δ Delta Θ Theta Λ Lambda Ξ Xi Π Pi Σ Sigma Φ Phi Ψ Psi Ω Omega ± pm × times ÷ div · cdot "
    "≤ leq ≥ geq ≠ neq ≈ approx ∞ infty ∈ in → rightarrow ← leftarrow ↑ uparrow ↓ downarrow "
    "√ surd • bullet"
)
_MATH = {sign: f"\\{name}" for sign, name in re.findall(r"(\S) ([A-Za-z]+)", _MATH_NAMES)}
_MATH |= {"−": "-", "°": r"{}^\circ"}
_MATH |= {sign: f"{{}}^{digit}" for digit, sign in enumerate("⁰¹²³⁴⁵⁶⁷⁸⁹")}
_MATH |= {sign: f"{{}}_{digit}" for digit, sign in enumerate("₀₁₂₃₄₅₆₇₈₉")}
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)


def escape_latex(text: str) -> str:
    """A character that plain LaTeX cannot set appears as its code point, such as U+4E2D."""
    return "".join(map(_escaped, " ".join(unicodedata.normalize("NFC", text).split())))


def _escaped(character: str) -> str:
    if character in _TEXT:
        return _TEXT[character]
    if character in _MATH:
        return f"${_MATH[character]}$"
    if " " <= character <= "~":
        return character
    letter, *marks = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and letter.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{letter}}}"
    return f"{{[}}U+{ord(character):04X}{{]}}"
