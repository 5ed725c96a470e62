"""Tables as CSV, Markdown and LaTeX. Users' text stays text in each."""

import re
import textwrap
import unicodedata
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pylatexenc.latexencode import unicode_to_latex

# A spreadsheet set to semicolons or tabs starts a new cell at each of them.
_FORMULA_START = re.compile(r'^(?=\s*[=+\-@＝＋－＠]|[\t\r])|(?<=[;\t\r\n])(?="*[=+\-@])')  # noqa: RUF001
_PLAIN_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_MARKDOWN_MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])")
_HTML_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
_NOT_IN_A_LABEL = re.compile(r"[^A-Za-z0-9:._-]")
# For other characters, pylatexenc may write macros that need fontenc, amssymb or babel.
_NEEDS_NO_PACKAGE = re.compile(
    r"(?![ÐÞðþĄąĐđĘęĮįŉŊŋŲų])[ -~À-žΑ-ΡΣ-Ωα-ω§°±²³µ·¹–—‘’“”†‡•…⁰⁴-⁹₀-₉←-↓∈−∞≈≠≤≥]"  # noqa: RUF001
)
# Bare, the first three would be read as arguments of the \\ that ends the row above.
_LEFT_BARE = {"[": "{[}", "]": "{]}", "*": "{*}", "`": "{`}", "|": r"{\textbar}"}
_NUMBER_OR_INTERVAL = re.compile(r"[\d.,−–*\[\]() -]*")
# How much small type fits a column, a line and a page of a two-column paper in the ACL's style.
_COLUMN_CHARACTERS, _LINE_CHARACTERS, _PAGE_LINES = 54, 108, 48
_GAP, _NEVER_WRAPPED = 2, 24  # characters between two columns, and in the longest interval
_LINE_BREAK = r"\\"
# The stand-in lasts to the end of its group, and lets a document without graphicx compile.
_SHRINK_TO_LINE = (
    r"{\providecommand{\resizebox}[3]{#3}\noindent",
    r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
)


def write_table(frame: pd.DataFrame, stem: Path, caption: str, shown: pd.DataFrame) -> None:
    """Write STEM.csv from `frame`, and STEM.md and STEM.tex from `shown`, whose cells are text."""
    write_csv(frame, Path(f"{stem}.csv"))
    markdown = f"{_escape_markdown(caption)}\n\n{to_markdown(shown)}"
    Path(f"{stem}.md").write_text(markdown, encoding="utf-8")
    Path(f"{stem}.tex").write_text(to_latex(shown, caption, f"tab:{stem.name}"), encoding="utf-8")


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    """No index, full precision, NaN as empty. Text that could run as a formula gets a `'`."""
    safe = frame.copy()
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind not in "iufb":
            cells = [_defused(cell) for cell in frame.iloc[:, position].tolist()]
            safe.isetitem(position, pd.Series(cells, index=frame.index, dtype=object))
    safe.columns = [_defused(name) for name in frame.columns]
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    safe.to_csv(path, index=False, encoding="utf-8", lineterminator="\n")


def to_markdown(shown: pd.DataFrame) -> str:
    header, *body = ([*map(_escape_markdown, row)] for row in [shown.columns, *shown.to_numpy()])
    rule = ["---:" if numeric else ":---" for numeric in _numeric_columns(shown)]
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, rule, *body))


def to_latex(shown: pd.DataFrame, caption: str, label: str) -> str:
    """A float as wide as a column, or else as the page. A long table continues in further ones."""
    widths = _column_widths(shown)
    kind = "table" if (widths + _GAP).sum() <= _COLUMN_CHARACTERS else "table*"
    alignment = "".join("r" if numeric else "l" for numeric in _numeric_columns(shown))
    names = [
        rf"\shortstack[{side}]{{{_LINE_BREAK.join(map(escape_latex, lines))}\strut}}"
        if len(lines := textwrap.wrap(name, width)) > 1
        else escape_latex(name)
        for name, width, side in zip(shown.columns, widths, alignment, strict=True)
    ]
    heights = np.ceil(shown.map(len) / widths).max(axis=1).clip(lower=1)
    heading = rf"\caption{{{escape_latex(caption)}}}\label{{{_NOT_IN_A_LABEL.sub('-', label)}}}"
    lines = [r"% Needs \usepackage{booktabs}. With graphicx too, it never exceeds the line."]
    floats = np.ceil(heights.sum() / _PAGE_LINES)  # of equal length, so that none is a stub
    for _, part in shown.groupby((heights.cumsum() - 1) * floats // heights.sum()):
        lines += [
            rf"\begin{{{kind}}}",
            r"\centering\footnotesize\setlength{\tabcolsep}{4pt}\setlength{\belowcaptionskip}{4pt}",
            heading,
        ]
        lines += [*_SHRINK_TO_LINE, rf"\begin{{tabular}}{{{alignment}}}", r"\toprule"]
        lines += [rf"{' & '.join(names)} \\", r"\midrule"]
        lines += [rf"{' & '.join(map(_latex_cell, row, widths))} \\" for row in part.to_numpy()]
        lines += [r"\bottomrule", r"\end{tabular}%", "}}", rf"\end{{{kind}}}"]
        heading = r"\addtocounter{table}{-1}\caption{Continued.}"
    return "\n".join([*lines, ""])


def escape_latex(text: str) -> str:
    """ASCII that pdflatex sets literally. What it cannot set is shown as a code point: U+4E2D."""
    return "".join(map(_escaped, " ".join(unicodedata.normalize("NFC", text).split())))


def _escaped(character: str) -> str:
    if not _NEEDS_NO_PACKAGE.fullmatch(character):
        return f"{{[}}U+{ord(character):04X}{{]}}"
    return _LEFT_BARE.get(character) or unicode_to_latex(character)


def _column_widths(shown: pd.DataFrame) -> NDArray[np.int64]:
    """In characters. Headings wrap, and so does the longest text if the page is too narrow."""
    words = [max(map(len, name.split()), default=1) for name in shown.columns]
    halves = [len(name) // 2 + 2 for name in shown.columns]
    widths = np.max([shown.map(len).max(), words, halves], axis=0)
    while (widths + _GAP).sum() > _LINE_CHARACTERS and widths.max() > _NEVER_WRAPPED:
        widths[widths.argmax()] -= 1
    return widths


def _latex_cell(text: str, width: int) -> str:
    if len(text) <= width:
        return escape_latex(text)
    return rf"\parbox[t]{{{0.45 * width:.1f}em}}{{\raggedright {escape_latex(text)}\strut}}"


def _defused(cell: object) -> object:
    if not isinstance(cell, str) or _PLAIN_NUMBER.fullmatch(cell):
        return cell
    return _FORMULA_START.sub("'", cell)


def _escape_markdown(text: str) -> str:
    return _MARKDOWN_MARKUP.sub(r"\\\g<0>", " ".join(text.split())).translate(_HTML_ENTITIES)


def _numeric_columns(shown: pd.DataFrame) -> list[bool]:
    return [all(map(_NUMBER_OR_INTERVAL.fullmatch, column)) for column in shown.to_numpy().T]
