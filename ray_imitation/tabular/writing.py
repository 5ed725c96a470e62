"""Tables as CSV, Markdown and LaTeX. Users' text stays text in each."""

import math
import re
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from ray_imitation.tabular.latex import escape_latex

# A spreadsheet set to semicolons or tabs starts a new cell at each of them.
_FORMULA_START = re.compile(r'^(?=\s*[=+\-@＝＋－＠]|[\t\r])|(?<=[;\t\r\n])(?="*[=+\-@])')  # noqa: RUF001
_PLAIN_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_MARKDOWN_MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])")
_HTML_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
_NOT_IN_A_LABEL = re.compile(r"[^A-Za-z0-9:._-]")
# The stand-in lasts to the end of its group, and lets a document without graphicx compile.
_SHRINK_TO_LINE = (
    r"{\providecommand{\resizebox}[3]{#3}\noindent",
    r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
)


def write_table(
    frame: pd.DataFrame, stem: Path, caption: str = "", display: pd.DataFrame | None = None
) -> None:
    """Write STEM.csv from `frame`, and STEM.md and STEM.tex from `display` if there is one."""
    shown = frame if display is None else display
    write_csv(frame, Path(f"{stem}.csv"))
    heading = f"{_escape_markdown(caption)}\n\n" if caption else ""
    Path(f"{stem}.md").write_text(heading + to_markdown(shown), encoding="utf-8")
    latex = to_latex(shown, caption=caption, label=f"tab:{stem.name}")
    Path(f"{stem}.tex").write_text(latex, encoding="utf-8")


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    """No index, full precision, NaN as empty. Text that could run as a formula gets a `'`."""
    safe = frame.copy()
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind not in "iufb":
            cells = [_defused(cell) for cell in frame.iloc[:, position]]
            safe.isetitem(position, pd.Series(cells, index=frame.index, dtype=object))
    safe.columns = [_defused(name) for name in frame.columns]
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    safe.to_csv(path, index=False, encoding="utf-8", lineterminator="\n")


def to_markdown(frame: pd.DataFrame, digits: int = 3) -> str:
    header, *body = _text_rows(frame, digits, _escape_markdown, "{}")
    rule = ["---:" if numeric else ":---" for numeric in _numeric_columns(frame)]
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, rule, *body))


def to_latex(frame: pd.DataFrame, digits: int = 3, caption: str = "", label: str = "") -> str:
    """A booktabs tabular no wider than the line; with a caption, inside a table environment."""
    header, *body = (
        f"{' & '.join(row)} \\\\" for row in _text_rows(frame, digits, escape_latex, "${}$")
    )
    alignment = "".join("r" if numeric else "l" for numeric in _numeric_columns(frame)) or "l"
    lines = [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", header, r"\midrule", *body]
    lines = [*_SHRINK_TO_LINE, *lines, r"\bottomrule", r"\end{tabular}%", "}}"]
    if caption:
        titled = rf"\caption{{{escape_latex(caption)}}}"
        if label:
            titled += "\n" + rf"\label{{{_NOT_IN_A_LABEL.sub('-', label)}}}"
        lines = [r"\begin{table}", r"\centering", titled, *lines, r"\end{table}"]
    needs = r"% Needs \usepackage{booktabs}; with \usepackage{graphicx}, it shrinks to fit the line"
    return "\n".join([needs, *lines, ""])


def _defused(cell: object) -> object:
    if not isinstance(cell, str) or _PLAIN_NUMBER.fullmatch(cell):
        return cell
    return _FORMULA_START.sub("'", cell)


def _escape_markdown(text: str) -> str:
    return _MARKDOWN_MARKUP.sub(r"\\\g<0>", " ".join(text.split())).translate(_HTML_ENTITIES)


def _numeric_columns(frame: pd.DataFrame) -> list[bool]:
    return [dtype.kind in "iuf" for dtype in frame.dtypes]


def _text_rows(
    frame: pd.DataFrame, digits: int, escape: Callable[[str], str], number: str
) -> list[list[str]]:
    def text(cell: object) -> str:
        if pd.isna(cell) is True:
            return escape("–")
        if isinstance(cell, float | np.floating) and math.isfinite(cell):
            return number.format(f"{cell:z.{digits}f}")
        return escape(str(cell))

    header = [escape(str(name)) for name in frame.columns]
    return [header, *([text(cell) for cell in row] for row in frame.itertuples(index=False))]
