"""The one folder outside the results that the package writes to. It may be deleted at any time."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder() -> Path:
    return user_cache_path("ray-imitation")


def gather_library_caches() -> None:
    """Matplotlib and PyTorch would each make a folder elsewhere as they are imported."""
    folder = cache_folder().absolute()
    if os.access(next(filter(os.path.exists, (folder, *folder.parents))), os.W_OK):
        os.environ.setdefault("MPLCONFIGDIR", str(folder / "matplotlib"))
        os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", str(folder / "torch"))
