"""report.html: one file that needs no network and runs no script."""

import base64
import json
from collections.abc import Mapping, Sequence

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from ray_imitation.analysis import wording
from ray_imitation.analysis.caveats import caveats, remarks
from ray_imitation.analysis.claims import Decision
from ray_imitation.analysis.figures import BUILDERS, Plot
from ray_imitation.analysis.tables import Table
from ray_imitation.analysis.units import Units

MOST_ROWS = 100
SAMPLE_OBJECTS = 4
SAMPLE_IMITATORS = 8


def render_page(
    units: Units,
    decisions: Sequence[Decision],
    tables: Mapping[str, Table],
    figures: Mapping[str, Plot],
    images: Mapping[str, bytes],
) -> str:
    environment = Environment(
        loader=PackageLoader("ray_imitation.analysis"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "base64": lambda data: base64.b64encode(data).decode(),
        "with_interval": wording.with_interval,
        "counted": wording.counted,
    }
    info = units.results.info
    return environment.get_template("report.html").render(
        info=info,
        caveats=caveats(units),
        remarks=remarks(units),
        decisions=decisions,
        figures=figures,
        images=images,
        absent_figures=[
            _figure_label(name)
            for name in BUILDERS
            if name not in figures and name.startswith("figure_")
        ],
        tables={name: table for name, table in tables.items() if not name.startswith("claims")},
        most_rows=MOST_ROWS,
        samples=sample_messages(units),
        experts=len(units.experts),
        imitators=units.trials["trial"].nunique(),
        settings=json.dumps(info.settings, indent=2, default=str, ensure_ascii=False),
    )


def sample_messages(units: Units) -> pd.DataFrame:
    """One mixture's experts and an imitator per objective: a row each, a column per object."""
    samples = units.results.samples
    trials = units.trials[units.trials["trial"].isin(samples["speaker"])]
    if len(trials):
        first = trials.sort_values(["generation", "even"], ascending=[True, False], kind="stable")
        first = first.sort_values("k", key=lambda k: k == 1, kind="stable").iloc[0]
        same = ["population", "variant", "generation", "rank_by", "epochs", "mixture"]
        imitators = trials[(trials[same] == first[same]).all(axis=1)].drop_duplicates("condition")
        experts = units.weights[units.weights["row"] == first.name]
    else:
        imitators = trials
        experts = units.experts[units.experts["population"] == units.populations[0]]
        experts = pd.concat([experts.nsmallest(1, "topsim"), experts.nlargest(1, "topsim")])
    labels = {
        row.expert: f"expert {row.expert}, topsim {wording.number(row.topsim)}"
        for row in experts.itertuples()
    } | {
        row.trial: f"imitator, {row.condition}, seed {row.seed}"
        for row in imitators.head(SAMPLE_IMITATORS).itertuples()
    }
    spoken = samples[samples["speaker"].isin(labels)]
    objects = list(spoken["object"].unique()[:SAMPLE_OBJECTS])
    messages = spoken.drop_duplicates(["speaker", "object"]).set_index(["speaker", "object"])[
        "message"
    ]
    rows = [
        [label, *(messages.get((speaker, each), "") for each in objects)]
        for speaker, label in labels.items()
        if (spoken["speaker"] == speaker).any()
    ]
    return pd.DataFrame(rows, columns=["object", *objects])


def _figure_label(name: str) -> str:
    number = name.removeprefix("figure_").upper()
    return number if number.isdigit() else f"{number[0]}.{number[1:]}"
