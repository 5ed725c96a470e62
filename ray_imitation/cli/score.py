"""ray-imitation score"""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ray_imitation.cli.common import PATH, choice_option, json_option, notice, print_json
from ray_imitation.errors import InputError

if TYPE_CHECKING:
    from ray_imitation.tabular.language import LanguageTable


@click.command("score")
@click.argument("file", type=PATH)
@click.option("--message-column", default="message", show_default=True, metavar="NAME")
@click.option("--attributes", metavar="A,B,...", help="Attribute columns. Default: all others.")
@click.option("--where", multiple=True, metavar="COLUMN=VALUE", help="Score only these rows.")
@choice_option("--symbols", "auto", "spaces", "characters", help="How a message is split.")
@click.option("--eos", metavar="SYMBOL", help="End-of-message symbol: cut each message before it.")
@click.option("--pad", metavar="SYMBOL", help="Padding symbol: strip it from both ends.")
@choice_option("--meaning-distance", "hamming", "euclidean", "cosine", help="For topsim.")
@choice_option(
    "--message-distance", "levenshtein", "normalized_levenshtein", "hamming", help="For topsim."
)
@choice_option("--correlation", "spearman", "pearson", help="For topsim.")
@click.option("--sample", type=click.IntRange(min=3), help="Take topsim on this many objects.")
@click.option("--seed", type=click.IntRange(min=0), default=0, help="Draws the sample.")
@json_option
def command(
    file: Path,
    message_column: str,
    attributes: str | None,
    where: tuple[str, ...],
    symbols: str,
    eos: str | None,
    pad: str | None,
    as_json: bool,
    **topsim_options: Any,
) -> None:
    """Measure how compositional a language is.

    FILE is a CSV or TSV table with a row per object: a message column, and a column per attribute.
    """
    from ray_imitation.tabular.language import read_language

    if any("=" not in condition for condition in where):
        raise InputError("--where takes COLUMN=VALUE, such as --where language=lang1.")
    language = read_language(
        file,
        message_column=message_column,
        attribute_columns=attributes.split(",") if attributes else None,
        symbols=symbols,
        where=[(column, value) for column, _, value in (each.partition("=") for each in where)],
    )
    notice(*language.notices)
    _check_marks(file, language, eos, pad)
    _check_categories(file, language)
    _check_one_hots(file, language)
    values, reasons = _measure(file, language, {"eos": eos, "pad": pad}, topsim_options)
    n = len(language.messages)
    sampled = min(topsim_options["sample"] or n, n)
    if as_json:
        details = {"attributes": language.attributes, "topsim_n": sampled, "undefined": reasons}
        print_json({"n": n, **values, **details})
        return
    click.echo(f"{n:,} objects; attributes: {', '.join(language.attributes)}")
    for name, value in values.items():
        shown = f"undefined: {reasons[name]}" if name in reasons else f"{value:z.4f}"
        remark = f" (on a sample of {sampled:,})" if name == "topsim" and sampled < n else ""
        click.echo(f"{name:22}{shown}{remark}")


def _measure(
    file: Path, language: LanguageTable, marks: dict[str, Any], topsim_options: dict[str, Any]
) -> tuple[dict[str, float], dict[str, str]]:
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
            try:
                values[name] = measure(language.meanings, language.messages, **marks)
            except metrics.UndefinedMeasureWarning as warning:
                values[name], reasons[name] = float("nan"), str(warning).partition(": ")[2]
            except BadMessage as error:
                raise located(error, file, language.lines) from None
            except InputError as error:
                raise InputError(f"{file}: {error}") from None
    return values, reasons


def _check_marks(file: Path, language: LanguageTable, eos: str | None, pad: str | None) -> None:
    from ray_imitation.metrics.marks import likely_mark

    for flag, mark in (("--eos", eos), ("--pad", pad)):
        if mark is not None and not any(mark in message for message in language.messages):
            notice(f"{file}: no message has the symbol '{mark}', so {flag} changes nothing.")
    if eos is None and pad is None and (mark := likely_mark(language.messages)):
        notice(
            f"{file}: '{mark}' looks like an end or padding symbol, but is scored as an ordinary "
            "one. To leave it out, name it with --eos or --pad."
        )


def _check_one_hots(file: Path, language: LanguageTable) -> None:
    from ray_imitation.metrics.meanings import encode_meanings

    found, columns = encode_meanings(language.meanings).shape[1], len(language.attributes)
    if found < columns:
        notice(f"{file}: the {columns} columns hold one-hots, and count as {found} attribute(s).")


def _check_categories(file: Path, language: LanguageTable) -> None:
    for name, column in zip(language.attributes, zip(*language.meanings, strict=True), strict=True):
        labels = set(column)
        if 2 * len(labels) > len(column) and any(re.fullmatch(r"-?\d*[.,]\d+", x) for x in labels):
            notice(
                f"{file}: '{name}' looks continuous, but each value counts as a category, "
                "except in topsim with --meaning-distance euclidean or cosine."
            )
