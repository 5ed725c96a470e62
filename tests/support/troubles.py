"""Plug-ins that dawdle or fail when the environment says so, and otherwise change nothing."""

import os
import sys
import time
from contextlib import suppress
from pathlib import Path

from ray_imitation.game.agents import gru
from ray_imitation.game.objectives import reinforce


def _on_a_worker():
    return "ray" in sys.modules


def paced(batch):
    if _on_a_worker():
        time.sleep(float(os.environ.get("TROUBLE_PAUSE", 0)))
    return reinforce(batch, entropy_coeff=0.1)


def raising(batch):
    if _on_a_worker() and (log := os.environ.get("TROUBLE_LOG")):
        with Path(log).open("a") as attempts:
            attempts.write("attempt\n")
        raise ValueError("planted fault")
    return reinforce(batch)


def crashing(batch):
    if _on_a_worker():
        os._exit(1)
    return reinforce(batch)


def first_agent_fails(role, shape):
    if _on_a_worker() and (marker := os.environ.get("TROUBLE_LOG")):
        with suppress(FileExistsError):
            Path(marker).touch(exist_ok=False)
            raise ValueError("planted fault")
    return gru(role, shape)
