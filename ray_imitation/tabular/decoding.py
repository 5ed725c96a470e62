"""A file's bytes as text."""

from pathlib import Path

import chardet

from ray_imitation.errors import InputError

MAX_BYTES = 50_000_000
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")


def read_text(path: Path, max_bytes: int = MAX_BYTES) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(max_bytes + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}.") from None
    if len(data) > max_bytes:
        raise InputError(f"{path}: larger than the limit of {max_bytes / 10**6:g} MB.")
    found = chardet.detect(data, max_bytes=max_bytes, include_encodings=_ENCODINGS)
    try:
        return data.decode(found["encoding"] or "")
    except (LookupError, UnicodeError):
        cause = "not text in UTF-8, UTF-16, UTF-32 or Windows-1252"
        raise InputError(f"{path}: {cause}. Save it as UTF-8, and a workbook as CSV.") from None
