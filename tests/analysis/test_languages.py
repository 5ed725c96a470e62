"""Languages, settings and privacy, in the report of a real sweep on a user's own files."""

import itertools
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import entropy

from ray_imitation import InputError, load_results, run_sweep
from ray_imitation.analysis.report.lexicons import MOST_LEXICONS, lexicons
from ray_imitation.analysis.wording import without_folders
from tests.support.observations import records
from tests.support.trials import HERE

pytestmark = pytest.mark.sweep

SHAPES, COLOURS = {"square": "ka", "ring": "mo", "<star>": "tu"}, {"red": "p", "blue": "s"}
OBJECTS = list(itertools.product(SHAPES, COLOURS))
WORDS = {
    "regular": [SHAPES[shape] + COLOURS[colour] for shape, colour in OBJECTS],
    "holistic": ["pum", "sok", "ato", "mks", "upa", "otu"],
}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    home = tmp_path_factory.mktemp("home") / "Jane Doe"
    home.mkdir()
    for name, words in WORDS.items():
        table = pd.DataFrame(OBJECTS, columns=["Shape", "Colour"]).assign(message=words)
        table.to_csv(home / f"{name}.csv", index=False)
    sweep = {
        "name": "words",
        "world": {"from_file": str(home / "regular.csv"), "train_size": 6},
        "agents": {"vocab_size": 8, "message_length": 3, "hidden_size": 16, "embedding_size": 16},
        "training": {"learning_rate": 0.03},
        "experts": {"sources": {"use": "file", "path": str(home / "*.csv")}},
        "studies": {"pairs": {"objective": "supervised", "epochs": 80}},
        "populations": {
            "village": {"size": 2, "first_play": 2, "rounds": 1, "play": 1, "seeds": 7}
        },
    }
    assert run_sweep(sweep, home / "runs", **HERE).complete
    return load_results("words", home / "runs"), home / "runs" / "reports" / "words"


def lexicon_of(table):
    return table.set_index(["Shape", "Colour"])["message"].to_dict()


def test_a_language_keeps_the_users_words_and_names(study):
    results, folder = study
    for name, words in WORDS.items():
        assert lexicon_of(results.language(name)) == dict(zip(OBJECTS, words, strict=True))
    (imitator,), population = results.trials["trial"], results.rounds["trial"][0]
    for name in (*WORDS, imitator, f"{population}-m1"):
        written = pd.read_csv(folder / "languages" / f"{name}.csv")
        assert lexicon_of(written) == lexicon_of(results.language(name))
    assert results.language(population).groupby("member").size().tolist() == [6, 6]
    assert "&lt;star&gt;" in (folder / "report.html").read_text("utf-8")
    with pytest.raises(InputError, match="regular"):
        results.language("reglar")


def test_the_lexicon_says_whose_message_the_imitator_took(study):
    (lexicon,) = lexicons(study[0])["Imitators and their experts"]
    *experts, imitator = lexicon.columns
    assert len(imitator.messages) == 6
    for row, (said, source) in enumerate(zip(imitator.messages, imitator.sources, strict=True)):
        assert [source] == [f"= {each.name}" for each in experts if each.messages[row] == said]


def test_the_heat_map_shows_which_position_carries_which_attribute(study):
    (lexicon,) = lexicons(study[0])["Experts"]
    (regular,) = (each for each in lexicon.columns if each.name == "regular")
    shape = entropy([1, 1, 1], base=2)
    assert regular.heat_map.index.tolist() == ["Shape", "Colour"]
    np.testing.assert_allclose(regular.heat_map, [[shape, shape, 0], [0, 0, 1]], atol=1e-12)
    np.testing.assert_allclose(regular.shades, [[1, 1, 0], [0, 0, 1]], atol=1e-12)


def test_the_page_shows_a_few_languages_and_the_folder_has_all(study):
    results, folder = study
    assert len(lexicons(results)["Population members after the last round"]) == MOST_LEXICONS < 7
    assert len(list((folder / "languages").iterdir())) == 2 + 1 + 7 * 2


def test_the_settings_include_defaults_and_the_time_used(study):
    folder = study[1]
    settings = pd.read_csv(folder / "tables" / "settings.csv", index_col="setting")["value"]
    expected = {
        "training.learning_rate": "0.03",
        "training.batch_size": "1024",
        "game.use": "reconstruction",
        "studies.pairs.initial_weights": "own",
        "studies.pairs.teacher_forcing": "yes",
        "populations.village.seed": "0 to 6",
        "experts.sources.path": "*.csv",
        "versions.numpy": np.__version__,
    }
    assert settings[list(expected)].to_dict() == expected
    used = sum(each["provenance"].get("cpu_seconds", 0) for each in records(folder.parents[1], "*"))
    assert settings["computation.cpu_time"] == f"{used:.1f} seconds for 8 trials"


def test_no_file_of_the_report_names_a_folder(study):
    folder = study[1]
    for path in filter(Path.is_file, folder.rglob("*")):
        text = re.sub(rb"base64,[^\"]*", b"", path.read_bytes())
        assert b"Jane" not in text and str(folder.parents[3]).encode() not in text, path


@pytest.mark.parametrize(
    ("text", "public"),
    [
        ("sweep '/home/Jane Doe/a.yaml' --set x=/srv/b.csv", "sweep 'a.yaml' --set x=b.csv"),
        ("/home/jane/a.csv and ~jane/b.csv: 1/2 of them", "a.csv and b.csv: 1/2 of them"),
        ("mine:loss (table=../../jane/t.csv)", "mine:loss (table=t.csv)"),
        ("figures/a.pdf, '/a/' and https://example.org/a/b", None),
    ],
)
def test_only_the_folders_of_paths_are_removed(text, public):
    assert without_folders(text) == (public or text)
