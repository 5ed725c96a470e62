"""Users' text stays text in CSV, Markdown and LaTeX."""

import csv
import html
import re

import pandas as pd
import pytest
from markdown_it import MarkdownIt

from ray_imitation.comparison.scores import ScoreOptions, read_scores
from ray_imitation.tabular.writing import escape_latex, to_markdown, write_csv, write_table

FORMULAS = ["=1+1", "+A1", "-A1", "@SUM(A1)", " =1", "\t=1", "a;=1", "a\t=1"]


@pytest.mark.parametrize("delimiter", ",;\t")
def test_no_csv_cell_is_a_formula(tmp_path, delimiter):
    write_csv(pd.DataFrame({"=name": FORMULAS, "x": 1}), path := tmp_path / "table.csv")
    with path.open(newline="") as file:
        cells = [cell for row in csv.reader(file, delimiter=delimiter) for cell in row]
    assert not [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))]


def test_a_written_csv_reads_back(tmp_path):
    frame = pd.DataFrame({"@x": [-1 / 3, None, 2]}, index=["=a", "-b", 'c, "d"'])
    write_csv(frame.reset_index(), path := tmp_path / "table.csv")
    pd.testing.assert_frame_equal(read_scores(path, ScoreOptions(), []), frame, check_exact=True)


@pytest.mark.parametrize(
    "text", ["a|b", "<b>x</b>", "**x** _y_ a_b", "[x](y) ![x](y)", "`x` ~~y~~", "&amp; a\\"]
)
def test_markdown_renders_the_text_itself(text):
    page = MarkdownIt("js-default", {"html": True}).render(
        to_markdown(pd.DataFrame({text: [text]}))
    )
    cells = re.findall(r"<t[hd] [^>]*>([^<]*)</t[hd]>", page)
    assert list(map(html.unescape, cells)) == [text, text]


@pytest.mark.parametrize(
    ("text", "escaped"),
    [
        ("50% & $5 #1 a_b", r"50\% \& \$5 \#1 a\_b"),
        (r"\emph{x}", r"{\textbackslash}emph\{x\}"),
        ("[1]*", "{[}1{]}{*}"),
        ("λ ≤ é\n\n中", r"\ensuremath{\lambda} \ensuremath{\leq} \'e {[}U+4E2D{]}"),
    ],
)
def test_latex_escapes(text, escaped):
    assert escape_latex(text) == escaped


def test_a_table_in_three_formats(tmp_path):
    frame = pd.DataFrame({"name": ["a_1", "b"], "value": [-0.00012, None]})
    shown = pd.DataFrame({"name": ["a_1", "b"], "value": ["0.00 [−0.1, 0.1]", "–"]})
    write_table(frame, tmp_path / "a.1", "Top 5%", shown)
    assert (tmp_path / "a.1.csv").read_text() == "name,value\na_1,-0.00012\nb,\n"
    assert (tmp_path / "a.1.md").read_text(encoding="utf-8") == (
        "Top 5%\n\n| name | value |\n| :--- | ---: |\n| a_1 | 0.00 \\[−0.1, 0.1\\] |\n| b | – |\n"
    )
    lines = (tmp_path / "a.1.tex").read_text().splitlines()
    assert {
        r"\caption{Top 5\%}\label{tab:a.1}",
        r"\begin{tabular}{lr}",
        r"b & {\textendash} \\",
    } <= set(lines)
