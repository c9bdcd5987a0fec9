"""Compressed files and archives, opened in memory and within limits."""

import bz2
import gzip
import io
import lzma
import posixpath
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tfknot.errors import InputError, LimitError
from tfknot.options import MIB, Limits

_COMPRESSIONS: dict[bytes, Callable[[io.BytesIO], io.BufferedIOBase]] = {
    b"\x1f\x8b": lambda file: gzip.GzipFile(fileobj=file),
    b"BZh": bz2.BZ2File,
    b"\xfd7zXZ\x00": lzma.LZMAFile,
}
_KEPT_WHILE_MEASURING = 64 * MIB
_DAMAGE = (OSError, EOFError, ValueError, OverflowError, NotImplementedError, zlib.error, lzma.LZMAError)


class Unpacker:
    """Counts all that one input unpacks to, however its layers are nested."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._size = 0
        self._entries = 0

    def decompress(self, data: bytes) -> bytes:
        opener = next(opener for magic, opener in _COMPRESSIONS.items() if data.startswith(magic))
        with _reading("compressed file"):
            with opener(io.BytesIO(data)) as file:
                head = file.read(min(_KEPT_WHILE_MEASURING, self._limits.unpacked_size + 1))
                size = self._count(len(head))
                # The rest is measured before it is kept, so that refusing a bomb takes little memory.
                while chunk := file.read(MIB):
                    size += self._count(len(chunk))
            if size == len(head):
                return head
            with opener(io.BytesIO(data)) as file:
                return file.read(size)

    def members(self, data: bytes) -> dict[str, bytes]:
        """Regular files only: links are left out."""
        with _reading("archive"):
            found = self._zip_members(data) if data.startswith(b"PK") else self._tar_members(data)
            return {posixpath.normpath(name.replace("\\", "/")).lstrip("/"): content for name, content in found}

    def _zip_members(self, data: bytes) -> Iterator[tuple[str, bytes]]:
        # zipfile lists every entry as it opens, so they are counted first.
        self._count(0, entries=data.count(b"PK\x01\x02"))
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            entries = [entry for entry in archive.infolist() if not entry.filename.endswith("/")]
            self._count(sum(entry.file_size for entry in entries))
            for entry in entries:
                if entry.flag_bits & 1:
                    raise InputError("the zip archive is protected by a password: supply it without one")
                # zipfile bounds what one read unpacks only for these methods.
                if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                    raise InputError("the zip archive uses a compression method other than deflate")
                with archive.open(entry) as file:
                    yield entry.filename, file.read(entry.file_size + 1)

    def _tar_members(self, data: bytes) -> Iterator[tuple[str, bytes]]:
        with tarfile.open(fileobj=io.BytesIO(data), mode="r:", errors="replace") as archive:
            for entry in archive:
                self._count(entry.size if entry.issparse() else 0, entries=1)
                if entry.isreg() and (file := archive.extractfile(entry)):
                    yield entry.name, file.read()

    def _count(self, size: int, entries: int = 0) -> int:
        self._size += size
        self._entries += entries
        if self._size > self._limits.unpacked_size:
            raise LimitError(f"the input unpacks to more than the limit of {self._limits.unpacked_size:,} bytes")
        if self._entries > self._limits.entries:
            raise LimitError(f"the archive has more than the limit of {self._limits.entries:,} entries")
        return size


def is_compressed(data: bytes) -> bool:
    return data.startswith(tuple(_COMPRESSIONS))


def is_archive(data: bytes) -> bool:
    return data.startswith((b"PK\x03\x04", b"PK\x05\x06")) or data[257:263] in (b"ustar\x00", b"ustar ")


@contextmanager
def _reading(what: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (*_DAMAGE, zipfile.BadZipFile, tarfile.TarError):
        raise InputError(f"the {what} is cut short or damaged") from None
