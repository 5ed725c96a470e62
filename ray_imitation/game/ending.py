"""Messages of different lengths: symbol 0 ends one. These take arrays and tensors alike."""

from __future__ import annotations

from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray
    from torch import Tensor

END = 0

Messages = TypeVar("Messages", "NDArray[np.int16]", "Tensor")


def spoken(messages: Messages) -> Messages:
    """1 at each position up to and including the end symbol, and 0 after it."""
    ends = messages == END
    return 1 * (ends.cumsum(-1) == 1 * ends)


def until_end(messages: Messages) -> Messages:
    """The messages with the end symbol written over all that follows it."""
    return messages * (spoken(messages) == 1)
