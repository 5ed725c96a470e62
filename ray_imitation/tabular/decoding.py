"""A file's bytes as text."""

from pathlib import Path

import chardet

from ray_imitation.errors import InputError

MAX_BYTES = 50_000_000
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")


def read_text(path: Path, max_bytes: int = MAX_BYTES) -> str:
    """For a file whose encoding cannot be named, such as a sweep file."""
    return _decoded(path, _read_bytes(path, max_bytes), None, "Save it as UTF-8.")[0]


def read_table_text(path: Path, encoding: str | None) -> tuple[str, list[str]]:
    """The text, and a notice if it was taken to be in an encoding that fits nearly any bytes."""
    data = _read_bytes(path, MAX_BYTES)
    advice = "Name its encoding with --encoding, or save it (a workbook too) as UTF-8 CSV."
    text, taken = _decoded(path, data, encoding, advice)
    if encoding or data.isascii() or taken.lower().startswith("utf"):
        return text, []
    return text, [
        f"{path}: not valid Unicode, so it is read as {taken}. If that garbles its letters, "
        "name the encoding with --encoding (--encoding utf-8 finds a stray byte)."
    ]


def _read_bytes(path: Path, max_bytes: int) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(max_bytes + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}.") from None
    if len(data) > max_bytes:
        raise InputError(f"{path}: larger than the limit of {max_bytes / 10**6:g} MB.")
    return data


def _decoded(path: Path, data: bytes, named: str | None, advice: str) -> tuple[str, str]:
    encoding = (
        named
        or (chardet.detect(data, max_bytes=MAX_BYTES, include_encodings=_ENCODINGS)["encoding"])
    )
    if not encoding:
        raise InputError(f"{path}: not text in UTF-8, UTF-16, UTF-32 or Windows-1252. {advice}")
    try:
        return data.decode(encoding), encoding
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        cause = f"the byte 0x{data[error.start]:02X} is not text in {encoding}."
        raise InputError(f"{path}, line {line}: {cause} {advice}") from None
    except (LookupError, ValueError):
        raise InputError(f"--encoding {encoding} is unknown. Try utf-8 or cp1252.") from None
