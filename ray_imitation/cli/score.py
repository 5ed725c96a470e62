"""ray-imitation score"""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ray_imitation.cli.common import (
    PATH,
    choice_option,
    encoding_option,
    json_option,
    notice,
    print_json,
    print_table,
)
from ray_imitation.errors import InputError

if TYPE_CHECKING:
    from ray_imitation.tabular.language import LanguageTable


@dataclass(frozen=True)
class _Scores:
    n: int
    values: dict[str, float]
    attributes: tuple[str, ...]
    topsim_n: int
    undefined: dict[str, str]

    def document(self) -> dict[str, object]:
        details = {name: vars(self)[name] for name in ("attributes", "topsim_n", "undefined")}
        return {"n": self.n, **self.values, **details}


@click.command("score")
@click.argument("file", type=PATH)
@click.option("--message-column", default="message", show_default=True, metavar="NAME")
@click.option("--attributes", metavar="A,B,...", help="Attribute columns. Default: all others.")
@click.option("--where", multiple=True, metavar="COLUMN=VALUE", help="Score only these rows.")
@click.option("--by", metavar="COLUMN", help="Score a language for each value of this column.")
@choice_option("--symbols", "auto", "spaces", "characters", help="How a message is split.")
@click.option("--symbol-separator", metavar="S", help="Between symbols, as the - of 2-2-0.")
@click.option("--attribute-separator", metavar="S", help="Between attributes in one cell.")
@click.option("--eos", metavar="SYMBOL", help="End-of-message symbol: cut each message before it.")
@click.option("--pad", metavar="SYMBOL", help="Padding symbol: strip it from both ends.")
@choice_option("--meaning-distance", "hamming", "euclidean", "cosine", help="For topsim.")
@choice_option(
    "--message-distance", "levenshtein", "normalized_levenshtein", "hamming", help="For topsim."
)
@choice_option("--correlation", "spearman", "pearson", help="For topsim.")
@click.option("--sample", type=click.IntRange(min=3), help="Take topsim on this many objects.")
@click.option("--seed", type=click.IntRange(min=0), default=0, help="Draws the sample.")
@encoding_option
@json_option
def command(
    file: Path,
    attributes: str | None,
    where: tuple[str, ...],
    eos: str | None,
    pad: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Measure how compositional a language is.

    FILE is a CSV or TSV table with a row per object: a message column, and a column per attribute.
    Or it is an Interaction that EGG saved.
    """
    from ray_imitation.tabular.egg import is_saved_by_torch
    from ray_imitation.tabular.language import LanguageOptions, read_languages

    options["attribute_columns"] = attributes.split(",") if attributes else None
    options["where"] = _conditions(where)
    reading = LanguageOptions(**{f.name: options.pop(f.name) for f in fields(LanguageOptions)})
    if options["meaning_distance"] != "hamming" and is_saved_by_torch(file):
        raise InputError(f"{file}: EGG's inputs are read as categories: drop --meaning-distance.")
    languages = read_languages(file, reading)
    notice(*dict.fromkeys(text for each in languages for text in _notices(each, eos, pad)))
    scores = {each.group: _measure(each, {"eos": eos, "pad": pad}, options) for each in languages}
    if as_json:
        documents = {name: each.document() for name, each in scores.items()}
        print_json({"languages": documents} if reading.by else documents[""])
    elif reading.by:
        _print_several(reading.by, scores)
    else:
        _print_one(scores[""])


def _conditions(where: tuple[str, ...]) -> dict[str, str]:
    conditions: dict[str, str] = {}
    for column, equals, value in (each.partition("=") for each in where):
        if not equals or conditions.setdefault(column, value) != value:
            raise InputError("--where takes COLUMN=VALUE, once a column: --where language=lang1.")
    return conditions


def _print_one(scores: _Scores) -> None:
    click.echo(f"{scores.n:,} objects; attributes: {', '.join(scores.attributes)}")
    for name, value in scores.values.items():
        reason, sampled = scores.undefined.get(name), scores.topsim_n < scores.n
        remark = f" (on a sample of {scores.topsim_n:,})" if name == "topsim" and sampled else ""
        click.echo(f"{name:22}{f'undefined: {reason}' if reason else f'{value:z.4f}'}{remark}")


def _print_several(by: str, scores: dict[str, _Scores]) -> None:
    import pandas as pd

    for attributes in dict.fromkeys(each.attributes for each in scores.values()):
        click.echo(f"Attributes: {', '.join(attributes)}")
    table = pd.DataFrame([{"objects": each.n, **each.values} for each in scores.values()])
    table.insert(0, by, list(scores), allow_duplicates=True)
    print_table(table, digits=4)
    for group, each in scores.items():
        if each.topsim_n < each.n:
            click.echo(f"{group}: topsim is on a sample of {each.topsim_n:,}")
        for name, reason in each.undefined.items():
            click.echo(f"{group}: {name} is undefined: {reason}")


def _measure(
    language: LanguageTable, marks: dict[str, str | None], topsim_options: dict[str, Any]
) -> _Scores:
    from ray_imitation import metrics
    from ray_imitation.metrics.strings import BadMessage
    from ray_imitation.tabular.language import located

    measures: dict[str, Callable[..., float]] = {
        "topsim": partial(metrics.topsim, **topsim_options),
        "posdis": metrics.posdis,
        "bosdis": metrics.bosdis,
        "context_independence": metrics.context_independence,
    }
    values, reasons = {}, {}
    for name, measure in measures.items():
        with warnings.catch_warnings(action="error", category=metrics.UndefinedMeasureWarning):
            # The notices have said as much, with flags for advice.
            warnings.simplefilter("ignore", metrics.DoubtfulInputWarning)
            try:
                values[name] = measure(language.meanings, language.messages, **marks)
            except metrics.UndefinedMeasureWarning as warning:
                values[name], reasons[name] = float("nan"), str(warning).partition(": ")[2]
            except BadMessage as error:
                raise located(error, language.path, language.lines) from None
            except InputError as error:
                raise InputError(f"{language.title}: {error}") from None
    n = len(language.messages)
    return _Scores(n, values, language.attributes, min(topsim_options["sample"] or n, n), reasons)


def _notices(language: LanguageTable, eos: str | None, pad: str | None) -> Iterator[str]:
    yield from language.notices
    for text in (*_on_messages(language.messages, eos, pad), *_on_meanings(language)):
        yield f"{language.title}: {text}"


def _on_messages(said: list[tuple[str, ...]], eos: str | None, pad: str | None) -> Iterator[str]:
    from ray_imitation.metrics.marks import are_one_hots, likely_mark

    for flag, mark in (("--eos", eos), ("--pad", pad)):
        if mark is not None and not any(mark in message for message in said):
            yield f"no message has the symbol '{mark}', so {flag} changes nothing."
    if are_one_hots(said):
        yield (
            "every message is one 1 among 0s, and counts as several binary symbols. If each is "
            "the one-hot of a single symbol, write its index instead."
        )
    elif eos is None and pad is None and (mark := likely_mark(said)):
        yield (
            f"'{mark}' looks like an end or padding symbol, but is scored as an ordinary one. "
            "To leave it out, name it with --eos or --pad."
        )


def _on_meanings(language: LanguageTable) -> Iterator[str]:
    from ray_imitation.metrics import DoubtfulInputWarning
    from ray_imitation.metrics.meanings import encode_meanings

    with warnings.catch_warnings(action="ignore", category=DoubtfulInputWarning):
        found, columns = encode_meanings(language.meanings).shape[1], len(language.attributes)
    if found < columns:
        yield f"the {columns} columns hold one-hots, and count as {found} attribute(s)."
    for name, column in zip(language.attributes, zip(*language.meanings, strict=True), strict=True):
        labels = set(column)
        if 2 * len(labels) > len(column) and any(re.fullmatch(r"-?\d*[.,]\d+", x) for x in labels):
            yield (
                f"'{name}' looks continuous, but each value counts as a category, "
                "except in topsim with --meaning-distance euclidean or cosine."
            )
