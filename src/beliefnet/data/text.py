"""Text files as editors and spreadsheets save them."""

import math

from beliefnet.core.errors import InputError
from beliefnet.core.files import FilePath, read_bytes

# In order of trust. A few accents cannot tell code pages apart, so only the commonest is offered.
_ENCODINGS = ["utf_8", "utf_32", "utf_16", "cp1252"]


def encoding_of(data: bytes, path: FilePath) -> str:
    from charset_normalizer import from_bytes

    # No threshold: labels may hold any text, however unlike a language it looks.
    matches = from_bytes(
        data, steps=1, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    fitting = [name for match in matches for name in match.could_be_from_charset]
    if not fitting:
        raise InputError(f"{path} is not text in a known encoding. Save it as UTF-8.")
    return min(fitting, key=_ENCODINGS.index)


def read_text(path: FilePath, limit: int) -> str:
    """The whole file, with no byte-order mark and with "\\n" at the end of each line."""
    data = read_bytes(path, limit)
    text = data.decode(encoding_of(data, path)).removeprefix("\ufeff")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
