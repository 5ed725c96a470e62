"""Facts about this computer."""

import os
import platform
from functools import cache
from pathlib import Path


@cache
def processor() -> str:
    """The model and, since virtual machines give vague names, its widest vector instructions."""
    try:
        lines = Path("/proc/cpuinfo").read_text().splitlines()
    except OSError:
        lines = []
    facts = {key.strip(): value.strip() for key, _, value in (row.partition(":") for row in lines)}
    name = facts.get("model name") or platform.processor() or platform.machine()
    flags = facts.get("flags", "").split()
    vectors = "AVX-512" if "avx512f" in flags else "AVX2" if "avx2" in flags else ""
    return f"{name} ({vectors})" if vectors else name


def usable_cores() -> int:
    """The cores that this process may run on. Ray's own count ignores Slurm's and taskset's."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
