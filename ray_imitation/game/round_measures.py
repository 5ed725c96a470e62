"""What is measured of a population at every round.

In the curves, `topsim` is the mean over the members, `topsim/2` one member's, and
`cross_play/0/2` and `weight/0/2` are of Sender 0 with Receiver 2, or on teacher 2.
"""

import math
from collections.abc import Mapping, Sequence
from itertools import combinations, product

import numpy as np
import torch
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cpdist
from torch import Tensor

from ray_imitation.game.ending import END
from ray_imitation.game.scoring import accuracies
from ray_imitation.game.training import Trainer, to_array
from ray_imitation.game.weights import sender_weights
from ray_imitation.game.world import generalization_objects
from ray_imitation.metrics.summary import measure_language
from ray_imitation.spec.trials import PopulationSpec


def languages_of(trainer: Trainer, size: int, one_hots: Tensor | None = None) -> Tensor:
    """[Senders, objects, positions], for the training objects unless others are given."""
    one_hots = trainer.one_hots if one_hots is None else one_hots
    return torch.stack([trainer.messages_for(one_hots, f"sender{at}") for at in range(size)])


def round_measures(trainer: Trainer, spec: PopulationSpec, with_matrix: bool) -> dict[str, float]:
    size, eos = spec.schedule.size, END if spec.sender.end_symbol else None
    languages, held_out = languages_of(trainer, size), _held_out_scores(trainer, spec)
    members = [
        measure_language(to_array(trainer.objects), to_array(messages), eos=eos)[0]
        | accuracies(
            "validation", trainer.reconstructions_of(messages, f"receiver{at}"), trainer.objects
        )
        | held_out.get((at, at), {})
        for at, messages in enumerate(languages)
    ]
    matrix = {pair: scores["generalization_object_accuracy"] for pair, scores in held_out.items()}
    point = {name: _mean([member[name] for member in members]) for name in members[0]}
    point["agreement"] = agreement(to_array(languages), spec.sender.end_symbol)
    point["cross_play"] = _mean([value for (one, other), value in matrix.items() if one != other])
    point |= {f"{name}/{at}": v for at, member in enumerate(members) for name, v in member.items()}
    if with_matrix:
        point |= {f"cross_play/{one}/{other}": value for (one, other), value in matrix.items()}
    return point


def weights_on_teachers(
    trainer: Trainer, lessons: Mapping[int, Sequence[int]], taught: Tensor
) -> dict[str, float]:
    sender, languages = trainer.spec.first_agent, to_array(taught)
    point: dict[str, float] = {}
    for student, teachers in lessons.items():
        said = to_array(trainer.messages_for(trainer.one_hots, f"sender{student}"))
        theirs = [languages[teacher] for teacher in teachers]
        weights, _ = sender_weights(said, theirs, sender.vocab_size, end_symbol=sender.end_symbol)
        point |= {
            f"weight/{student}/{t}": w for t, w in zip(teachers, weights.tolist(), strict=True)
        }
    return point


def agreement(languages: NDArray[np.int16], end_symbol: bool) -> float:
    """1 − edit distance ÷ the longer length, over objects and pairs of Senders."""
    texts = [["".join(map(chr, message)) for message in each.tolist()] for each in languages]
    if end_symbol:
        texts = [[text.rstrip(chr(END)) for text in each] for each in texts]
    similarity = Levenshtein.normalized_similarity
    return _mean(
        [
            cpdist(*pair, scorer=similarity, dtype=np.float64).mean()
            for pair in combinations(texts, 2)
        ]
    )


def _held_out_scores(
    trainer: Trainer, spec: PopulationSpec
) -> dict[tuple[int, int], dict[str, float]]:
    """Of each Sender with each Receiver. Empty if the world holds no object out."""
    objects = trainer.on_device(generalization_objects(spec.world, spec.held_out_limit))
    if not len(objects):
        return {}
    size = spec.schedule.size
    languages = languages_of(trainer, size, trainer.one_hot(objects))
    return {
        (one, other): accuracies(
            "generalization",
            trainer.reconstructions_of(languages[one], f"receiver{other}"),
            objects,
        )
        for one, other in product(range(size), repeat=2)
    }


def _mean(values: Sequence[float]) -> float:
    """Of those that are defined."""
    defined = [value for value in values if not math.isnan(value)]
    return float(np.mean(defined)) if defined else math.nan
