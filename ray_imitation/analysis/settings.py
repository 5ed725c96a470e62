"""What must be equal before trials are averaged or compared, and how to name it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ray_imitation.analysis.published import differences_from_paper
from ray_imitation.analysis.results.frames import Results
from ray_imitation.analysis.wording import counted

MIXTURE_SETTING = ["population", "variant", "generation", "rank_by", "epochs"]
# Ranking means nothing for one expert, but T and SOL depend on how often accuracy was measured.
EASE_SETTING = ["population", "variant", "generation", "epochs", "evaluate_every"]


@dataclass(frozen=True)
class Setting:
    population: str = ""
    variant: str = ""
    generation: int = 1
    rank_by: str = "topsim"
    epochs: int = 0  # 0 where only experts are concerned
    evaluate_every: int = 1
    objective_options: str = ""

    def __str__(self) -> str:
        parts = (
            self.population,
            self.variant,
            self.objective_options,
            f"generation {self.generation}" if self.generation != 1 else "",
            f"ranked by {self.rank_by}" if self.rank_by != "topsim" else "",
            counted(self.epochs, "epoch") if self.epochs else "",
            f"evaluated every {self.evaluate_every}" if self.evaluate_every != 1 else "",
        )
        return ", ".join(part for part in parts if part)


def grouped(
    frame: pd.DataFrame, columns: Sequence[str]
) -> Iterator[tuple[dict[str, Any], pd.DataFrame]]:
    """Each group's key, by column, and its rows, in the frame's order."""
    for key, rows in frame.groupby(list(columns), sort=False, dropna=False):
        yield dict(zip(columns, key, strict=True)), rows


def by_setting(
    frame: pd.DataFrame, columns: Sequence[str]
) -> Iterator[tuple[Setting, pd.DataFrame]]:
    for key, rows in grouped(frame, columns):
        yield Setting(**key), rows


def population_order(results: Results) -> list[str]:
    """The populations in the sweep's order, but with the one nearest to the paper's first."""
    distance = {each.name: len(differences_from_paper(each)) for each in results.info.populations}
    present = dict.fromkeys(results.experts["population"].fillna(""))
    names = list(dict.fromkeys([*distance, *present, *results.trials["population"].fillna("")]))
    if not names:
        return [""]
    main = min(names, key=lambda name: (name not in present, distance.get(name, float("inf"))))
    return [main, *(name for name in names if name != main)]
