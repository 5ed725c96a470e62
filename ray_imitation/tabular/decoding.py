"""A file's bytes as text, in the encodings that spreadsheets save."""

import codecs
import re
import unicodedata
from pathlib import Path

from ray_imitation.errors import InputError

MAX_BYTES = 50_000_000

_BINARY_FORMATS = {
    b"PK\x03\x04": "a workbook or a zip archive",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"\x1f\x8b": "a gzip archive",
    b"PAR1": "a Parquet file",
}
_INVISIBLE = re.compile("[\ufeff\u200b\u200e\u200f\x1a]")


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}.") from None
    if len(data) > MAX_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_BYTES // 10**6} MB.")
    for signature, kind in _BINARY_FORMATS.items():
        if data.startswith(signature):
            raise InputError(f"{path}: this is {kind}. Save the table as CSV or TSV.")
    for encoding in _likely_encodings(data):
        try:
            text = data.decode(encoding)
        except UnicodeDecodeError:
            continue
        if "\0" not in text:
            return unicodedata.normalize("NFC", _INVISIBLE.sub("", text))
    raise InputError(f"{path}: not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8 CSV.")


def _likely_encodings(data: bytes) -> list[str]:
    if data.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return ["utf-32"]
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return ["utf-16"]
    if data.startswith(codecs.BOM_UTF8):
        return ["utf-8"]
    even, odd = data[0:2000:2].count(0), data[1:2000:2].count(0)
    if max(even, odd) > len(data[:2000]) / 4:
        return ["utf-16-le" if odd > even else "utf-16-be"]
    return ["utf-8", "cp1252"]
