"""A trial's state as one safetensors file, whose metadata holds the facts that are not tensors."""

import json
from typing import Any

FACTS = "facts"


def split_state(state: bytes) -> tuple[dict[str, Any], bytes]:
    """The facts, and what safetensors can load. It reads metadata from files only."""
    end = 8 + int.from_bytes(state[:8], "little")
    header = json.loads(state[8:end])
    if "__metadata__" not in header:  # release 0.1 put the facts in front, framed as a header is
        return header, state[end:]
    return json.loads(header["__metadata__"][FACTS]), state
