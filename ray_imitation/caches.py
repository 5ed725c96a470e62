"""The one folder outside the results that the package writes to. It may be deleted at any time."""

import os
from pathlib import Path


def cache_home() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))  # noqa: PTH111


def cache_folder() -> Path:
    return cache_home() / "ray-imitation"
