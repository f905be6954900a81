"""When two spellings are one name."""

import os
import re
import unicodedata


def composed(name: str) -> str:
    """A Mac stores "é" as two characters (NFD), and a keyboard types it as one (NFC)."""
    return unicodedata.normalize("NFC", name)


def folded(name: str) -> str:
    """The key under which a name is looked up: one Unicode form, letter case and kind of space."""
    return re.sub(r"\s", " ", composed(composed(name).casefold()))


def printable(name: str) -> str:
    """A file's name may hold bytes that are no UTF-8, which nothing could print or store."""
    return os.fsencode(name).decode(errors="backslashreplace")
