"""Try each plug-in on a few objects, so that a broken one is reported before any training."""

from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from io import StringIO

import numpy as np

from ray_imitation.errors import InputError
from ray_imitation.game.world import Language, seeded_integers, training_objects
from ray_imitation.run.messages import Job
from ray_imitation.run.planning import Resolution
from ray_imitation.spec.components import MEASURE, bind
from ray_imitation.spec.grid import Sweep
from ray_imitation.spec.trials import AgentSpec, ExpertSpec, TrialSpec, WorldSpec
from ray_imitation.store.folder import Store

_OBJECTS = 12


def rehearse(sweep: Sweep, found: Resolution, store: Store, backend: str) -> list[str]:
    """Return notices about agents that cannot take the tuned path."""
    population = sweep.populations[0]
    world = _small(population.world, 200)
    arrays = (training_objects(world), _babble(world, *population.channel, 0).messages)
    for name, measure in sweep.measures.items():
        with _blaming(sweep, f"measures.{name}: '{measure.use}'"):
            float(bind(MEASURE, measure, sweep.code)(*(each.astype(np.int64) for each in arrays)))

    specs: list[tuple[str, TrialSpec]] = [
        ("agents", spec) for spec in found.specs.values() if isinstance(spec, ExpertSpec)
    ]
    specs += [(f"studies.{row.study}", row.spec) for row in found.rows + found.waiting]
    tried, slow = set(), set()
    for where, spec in specs:
        architecture = _agent(spec).architecture
        parts = [architecture] if isinstance(spec, ExpertSpec) else [architecture, spec.objective]
        if store.get(spec.id):
            continue
        if architecture.use != "gru" and backend != "reference":
            slow.add(architecture.use)
        plug_ins = [part for part in parts if part.source]
        if plug_ins and (key := (repr(parts), getattr(spec, "role", ""))) not in tried:
            tried.add(key)
            with _blaming(sweep, f"{where}: {' with '.join(repr(p.use) for p in plug_ins)}"):
                _train_briefly(spec, sweep, backend)
    return [
        f"Only GRU agents have a tuned path: '{use}' runs on the reference, about 3 times slower."
        for use in sorted(slow)
    ]


def _train_briefly(spec: TrialSpec, sweep: Sweep, backend: str) -> None:
    import torch

    from ray_imitation.run.trial import start_training

    world, agent = _small(spec.world, _OBJECTS), _agent(spec)
    languages = tuple(
        _babble(world, agent.vocab_size, agent.message_length, at)
        for at in range(len(getattr(spec, "languages", ())))
    )
    job = Job(spec.model_copy(update={"world": world}), languages, sweep.code, backend)
    with torch.random.fork_rng(devices=[]):
        training, _ = start_training(job, "cpu")
        loss = training.loss(slice(None))
        if not isinstance(loss, torch.Tensor) or loss.ndim or not loss.requires_grad:
            found = tuple(loss.shape) if isinstance(loss, torch.Tensor) else type(loss).__name__
            raise TypeError(f"the loss must be a single number with a gradient; it is {found}")
        training.advance()
        training.state()


@contextmanager
def _blaming(sweep: Sweep, who: str) -> Iterator[None]:
    try:
        with redirect_stdout(StringIO()):
            yield
    except (Exception, SystemExit) as error:
        raise InputError(f"{who} failed on a few objects. {sweep.code.blame(error)}") from None


def _agent(spec: TrialSpec) -> AgentSpec:
    return spec.sender if isinstance(spec, ExpertSpec) else spec.agent


def _small(world: WorldSpec, objects: int) -> WorldSpec:
    return world.model_copy(update={"train_size": min(world.train_size, objects)})


def _babble(world: WorldSpec, vocab_size: int, length: int, seed: int) -> Language:
    symbols = seeded_integers("babble", seed).random_raw((world.train_size, length)) % vocab_size
    return Language(symbols.astype(np.int16), training_objects(world))
