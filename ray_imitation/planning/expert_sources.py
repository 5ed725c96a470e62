"""Experts from elsewhere: language files, other results, made-up languages, the shipped ones."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from ray_imitation.errors import InputError
from ray_imitation.game.synthetic import synthetic_language
from ray_imitation.game.trial_io import Summary, TrialOutputs
from ray_imitation.game.world import Language, training_objects
from ray_imitation.metrics.summary import measure_language
from ray_imitation.planning.language_files import language_from_file
from ray_imitation.spec import limits, sources
from ray_imitation.spec.grid import ExpertSet, describe
from ray_imitation.spec.trials import ImportSpec, Scalar, WorldSpec
from ray_imitation.store.folder import Store
from ray_imitation.store.plan import teacher_record
from ray_imitation.store.plans import load_plan
from ray_imitation.store.records import Files, Provenance, Record, pack, read_record

SHIPPED = Path(__file__).resolve().parents[1] / "shipped"


@dataclass(frozen=True)
class Imported:
    """It is copied into the store, so that the results stay whole without their source."""

    name: str
    source: str
    world: WorldSpec
    language: Language
    origin: Record | None = None
    columns: dict[str, Scalar] = field(default_factory=dict)

    @cached_property
    def spec(self) -> ImportSpec:
        measured, seed = (self.origin.id, self.origin.spec.seed) if self.origin else (None, None)
        digest = self.language.digest
        return ImportSpec(world=self.world, language=digest, measured=measured, seed=seed)

    @cached_property
    def summary(self) -> Summary:
        if self.origin:
            return self.origin.summary
        measures, undefined = measure_language(training_objects(self.world), self.language.messages)
        return Summary(measures, undefined, self.language.digest)

    def files(self) -> Files:
        language = self.language
        arrays = {"message": language.messages, "reconstruction": language.reconstructions}
        outputs = TrialOutputs(arrays, self.summary)
        return pack(self.spec, outputs, Provenance(source=self.source), [], None)


def language_of(record: Record) -> Language:
    """A Sender with no Receiver of its own is taken to be understood perfectly."""
    outputs = record.outputs()
    objects = training_objects(record.spec.world)
    return Language(outputs["message"], outputs.get("reconstruction", objects))


def import_experts(expert_set: ExpertSet, notices: list[str]) -> list[Imported]:
    imported: list[Imported] = []
    for source in expert_set.experts.sources:
        try:
            room = limits.EXPERTS - expert_set.experts.trained - len(imported)
            found = list(itertools.islice(_experts_of(source, expert_set, notices), room + 1))
            if len(found) > room:
                raise InputError(f"a set may have at most {limits.EXPERTS:,} experts")
        except InputError as error:
            raise InputError(f"experts.sources ({source.use}): {error}") from None
        imported += found
    return imported


def _experts_of(
    source: sources.Source, expert_set: ExpertSet, notices: list[str]
) -> Iterator[Imported]:
    world, channel = expert_set.world, expert_set.channel
    if isinstance(source, sources.SyntheticSource):
        for noise, uneven, seed in itertools.product(source.noise, source.unevenness, source.seeds):
            language = synthetic_language(world, *channel, noise, uneven, seed)
            name = f"noise{noise:g}{f'-uneven{uneven:g}' if uneven else ''}-s{seed}"
            dials: dict[str, Scalar] = {"seed": seed, "noise": noise, "unevenness": uneven}
            yield Imported(name, "synthetic", world, language, columns=dials)
    elif isinstance(source, sources.FileSource):
        for path in _matching_files(source.path):
            language = language_from_file(path, source, world, *channel, notices)
            yield Imported(path.stem, "file", world, language)
    else:
        stored = _shipped() if isinstance(source, sources.ShippedSource) else _stored(source)
        found = [(name, record, language_of(record)) for name, record in stored]
        misfits = [_misfit(record, language, expert_set) for _, record, language in found]
        if not found:
            raise InputError("it has no experts")
        # A sweep with several worlds gives its experts of this one.
        if all(misfits):
            raise InputError(f"its experts do not fit this sweep: {misfits[0]}")
        for (name, record, language), misfit in zip(found, misfits, strict=True):
            if misfit:
                notices.append(f"Expert {name} of the {source.use} source is left out: {misfit}.")
            else:
                yield Imported(name, source.use, world, language, record)


def _matching_files(patterns: list[str]) -> Iterator[Path]:
    for pattern in map(Path, patterns):
        matches = [pattern] if pattern.exists() else sorted(pattern.parent.glob(pattern.name))
        if not matches:
            raise InputError(f"there is no file {pattern}")
        yield from matches


def _shipped() -> list[tuple[str, Record]]:
    folders = SHIPPED.glob("expert-*")
    records = [read_record(folder, folder.name.rpartition("-")[2]) for folder in folders]
    records.sort(key=lambda record: record.spec.seed or 0)
    return [(f"e{record.spec.seed:02}", record) for record in records]


def _stored(source: sources.ResultsSource) -> list[tuple[str, Record]]:
    store = Store(source.path)
    plan = load_plan(source.sweep, store)
    found = []
    for expert in plan.experts:
        if not (record := teacher_record(store, expert.trial, expert.language)):
            raise InputError(
                f"expert {expert.name} of '{plan.name}' in {store.out} is not finished"
            )
        found.append((expert.name, record))
    return found


def _misfit(record: Record, language: Language, expert_set: ExpertSet) -> str:
    ours, theirs = expert_set.world.model_dump(), record.spec.world.model_dump()
    if differing := {key: value for key, value in theirs.items() if ours[key] != value}:
        here = describe({key: ours[key] for key in differing})
        return f"their world has {describe(differing)}, and this one {here}"
    vocab_size, length = expert_set.channel
    if (found := language.messages.shape[1]) != length:
        return f"their messages have {found} symbols, and agents.message_length is {length}"
    if (symbols := int(np.max(language.messages)) + 1) > vocab_size:
        return f"they use {symbols} different symbols, and agents.vocab_size is {vocab_size}"
    return ""
