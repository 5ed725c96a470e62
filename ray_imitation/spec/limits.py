"""Sizes past which a sweep is refused. docs/sweeps.md lists them."""

from ray_imitation.errors import InputError
from ray_imitation.spec.kinds import workload_of
from ray_imitation.spec.trials import TrialSpec, WorldSpec

TRIALS = 100_000
FILE_BYTES = 1_000_000
FILE_VALUES = 100_000
ATTRIBUTES = 32
VALUES = 1_000
TRAIN_SIZE = 100_000
INPUT_CELLS = 200_000_000
HELD_OUT = 5_000_000
VOCAB_SIZE = 1_000
MESSAGE_LENGTH = 100
LAYER_SIZE = 4_096
EPOCHS = 1_000_000
EXPERTS = 1_000
K = 30
GENERATIONS = 100
PAIRS = 50
ROUNDS = 1_000
RANGE_COUNT = 1_000
SEARCH_SAMPLES = 1_000
BATCH_BYTES = 16 * 2**30


def check_grid(size: int, key: str) -> None:
    if size > TRIALS:
        raise InputError(f"{key}: the grid has {size:,} points or more; the limit is {TRIALS:,}")


def check_listed_world(world: WorldSpec) -> None:
    """For the world of a file or plug-in, whose sizes no key of the sweep file has limited."""
    sizes = {"training objects": (world.train_size, 2, TRAIN_SIZE)}
    if world.attributes or not world.features:
        sizes["attributes"] = (world.attributes, 1, ATTRIBUTES)
        sizes["values of one attribute"] = (world.values, 2, VALUES)
    for what, (size, least, most) in sizes.items():
        if not least <= size <= most:
            raise InputError(f"has {size:,} {what}; the range is {least} to {most:,}")


def check_world(world: WorldSpec) -> None:
    if world.generalization_size < 0:
        raise InputError(
            f"world.train_size: is {world.train_size:,}, but with value 0 held out there are only "
            f"{world.values - 1}^{world.attributes} = {world.combinations:,} objects"
        )
    if (cells := world.input_size * world.train_size) > INPUT_CELLS:
        width = "features" if world.features else "attributes × values"
        raise InputError(f"world: {width} × train_size is {cells:,}; the limit is {INPUT_CELLS:,}")


def batch_bytes(spec: TrialSpec) -> int:
    """The backward pass keeps about five floats for each hidden unit, step and row."""
    agent, passes = spec.first_agent, workload_of(spec).at_once
    floats = sum(passes.values()) * agent.message_length * (agent.hidden_size + agent.vocab_size)
    # A Receiver's outputs, and the candidates that it scores, outgrow that in a wide world.
    outputs = max(spec.world.input_size, spec.world.attributes * spec.world.values)
    floats += passes.get("receiver", 0) * outputs * -(-spec.game.candidates // 5)
    return 20 * floats * min(spec.training.batch_size, spec.world.train_size)


def check_batch(spec: TrialSpec, key: str) -> None:
    if (size := batch_bytes(spec)) > BATCH_BYTES:
        raise InputError(
            f"{key}: one batch would take {size / 2**30:,.0f} GiB; the limit is "
            f"{BATCH_BYTES // 2**30}. Lower training.batch_size or agents.hidden_size."
        )
