"""Text files as editors and spreadsheets save them."""

from beliefnet.core.errors import InputError
from beliefnet.core.files import FilePath, read_bytes

# Single-byte code pages cannot be told apart on a few accents, so only the commonest is offered.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]


def encoding_of(data: bytes, path: FilePath) -> str:
    from charset_normalizer import from_bytes

    best = from_bytes(data, cp_isolation=_ENCODINGS, threshold=1.0).best()
    if best is None:
        raise InputError(f"{path} is not text in a known encoding. Save it as UTF-8.")
    return best.encoding


def read_text(path: FilePath, limit: int) -> str:
    """The whole file, with no byte-order mark and with "\\n" at the end of each line."""
    data = read_bytes(path, limit)
    text = data.decode(encoding_of(data, path)).removeprefix("\ufeff")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
