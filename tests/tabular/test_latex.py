"""The LaTeX tables, set by pdflatex."""

import re
import shutil
import string
import subprocess

import pandas as pd
import pytest

from ray_imitation.tabular.writing import to_latex

pytestmark = pytest.mark.skipif(
    not shutil.which("pdflatex")
    or subprocess.run(["kpsewhich", "booktabs.sty"], capture_output=True, check=False).returncode,
    reason="pdflatex or booktabs is absent",
)


def typeset(folder, body, packages):
    """On a page with the sizes of the ACL's style."""
    (folder / "paper.tex").write_text(
        rf"\documentclass[11pt,a4paper,twocolumn]{{article}}\usepackage{{{packages}}}"
        r"\setlength{\textwidth}{16cm}\setlength{\textheight}{24.7cm}\setlength{\columnsep}{6mm}"
        f"\\begin{{document}}\nText.\n{body}\n\\end{{document}}\n"
    )
    command = ["pdflatex", "-halt-on-error", "-draftmode", "-no-shell-escape", "paper.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout
    return done.stdout


def test_tables_fit_a_two_column_page_without_being_shrunk(tmp_path):
    if subprocess.run(["kpsewhich", "ptmr7t.tfm"], capture_output=True, check=False).returncode:
        pytest.skip("needs the font Times")
    interval, words = "−0.123 [−0.456, 0.789]", "imitators prefer the regular language " * 4
    tables = [
        pd.DataFrame({"vocabulary": ["6"], "difference in late selection": interval}),
        pd.DataFrame({name: [interval] for name in "abc"}),
        pd.DataFrame({"claim": [words] * 40, "estimate": interval}),
    ]
    narrow, wide, long = texts = [to_latex(table, "A caption", "tab:a") for table in tables]
    assert r"\begin{table}" in narrow and r"\begin{table*}" in wide
    assert long.count("Continued") == 1
    log = typeset(tmp_path, "".join(texts), "times,booktabs")
    assert "Overfull" not in log and "too large" not in log


def test_a_table_of_too_many_columns_shrinks_to_the_page(tmp_path):
    table = to_latex(pd.DataFrame({f"column {at}": ["0.500"] for at in range(20)}), "Wide", "a")
    assert "Overfull" in typeset(tmp_path, table, "booktabs")
    assert "Overfull" not in typeset(tmp_path, table, "booktabs,graphicx")


@pytest.mark.parametrize("packages", ["booktabs", "booktabs,graphicx"])
def test_any_text_compiles(tmp_path, packages):
    latin_and_greek = "".join(map(chr, range(0xA0, 0x400)))
    signs = "".join(map(chr, range(0x2000, 0x2300)))
    texts = [*string.punctuation, r"\end{tabular}", *re.findall(".{64}", latin_and_greek + signs)]
    table = to_latex(pd.DataFrame({"50% #1": texts}), string.punctuation, "a")
    typeset(tmp_path, table, packages)
    assert "Missing character" not in (tmp_path / "paper.log").read_text(errors="replace")
