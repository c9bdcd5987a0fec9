"""Text as editors and shells save it."""

import codecs

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)


def to_utf8(data: bytes) -> bytes:
    """Drop a byte order mark and undo UTF-16 or UTF-32. Plain UTF-8 is returned without a copy."""
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return data.decode(encoding, errors="replace").lstrip("\ufeff").encode()
    if len(data) >= 4 and data[0] and data[2] and not data[1] and not data[3]:
        return data.decode("utf-16-le", errors="replace").encode()
    if len(data) >= 4 and data[1] and data[3] and not data[0] and not data[2]:
        return data.decode("utf-16-be", errors="replace").encode()
    return data
