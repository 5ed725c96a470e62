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

LINE_WIDTH = 345  # points, in a 10-point article
WIDE = pd.DataFrame({f"column {number}": [0.5] for number in range(20)})


def typeset(folder, body, packages):
    (folder / "paper.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{{packages}}}"
        f"\\begin{{document}}\n{body}\n\\end{{document}}\n"
    )
    command = ["pdflatex", "-halt-on-error", "-draftmode", "-no-shell-escape", "paper.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout
    return done.stdout


def width(folder, frame, packages):
    body = f"\\setbox0\\hbox{{{to_latex(frame)}\\unskip}}\\typeout{{width=\\the\\wd0}}"
    return float(re.search(r"width=([\d.]+)pt", typeset(folder, body, packages))[1])


def test_a_wide_table_shrinks_to_the_line(tmp_path):
    assert width(tmp_path, WIDE, "booktabs") > 2 * LINE_WIDTH
    assert width(tmp_path, WIDE, "booktabs,graphicx") == pytest.approx(LINE_WIDTH, abs=0.1)
    assert "Overfull" not in typeset(tmp_path, to_latex(WIDE, caption="Wide"), "booktabs,graphicx")


def test_a_narrow_table_keeps_its_size(tmp_path):
    narrow = WIDE.iloc[:, :2]
    natural = width(tmp_path, narrow, "booktabs")
    assert natural < LINE_WIDTH / 2
    assert width(tmp_path, narrow, "booktabs,graphicx") == pytest.approx(natural, abs=0.1)


@pytest.mark.parametrize("packages", ["booktabs", "booktabs,graphicx"])
def test_any_text_compiles(tmp_path, packages):
    latin_and_greek = "".join(map(chr, range(0xA0, 0x400)))
    signs = "".join(map(chr, range(0x2000, 0x2300)))
    texts = [*string.punctuation, r"\end{tabular}", *re.findall(".{64}", latin_and_greek + signs)]
    table = to_latex(pd.DataFrame({"50% #1": texts}), caption=string.punctuation)
    typeset(tmp_path, table, packages)
    assert "Missing character" not in (tmp_path / "paper.log").read_text(errors="replace")
