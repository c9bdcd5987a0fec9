"""Compressed files and archives, opened in memory and within limits."""

import bz2
import gzip
import io
import lzma
import posixpath
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from tfknot.errors import InputError, LimitError
from tfknot.options import MIB, Limits
from tfknot.text import to_utf8

_COMPRESSIONS: dict[bytes, Callable[[io.BytesIO], io.BufferedIOBase]] = {
    b"\x1f\x8b": lambda file: gzip.GzipFile(fileobj=file),
    b"BZh": bz2.BZ2File,
    b"\xfd7zXZ\x00": lzma.LZMAFile,
}
_KEPT_WHILE_MEASURING = 64 * MIB
_HEAD = 512
_DAMAGE = (OSError, EOFError, ValueError, OverflowError, NotImplementedError, zlib.error, lzma.LZMAError)


class Unpacker:
    """Opens archives and compressed files, and counts all that one input unpacks to against the limits."""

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
            if size == len(head) or not _can_be_large(head):
                return head
            with opener(io.BytesIO(data)) as file:
                return file.read(size)

    def members(self, data: bytes) -> dict[str, bytes]:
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
                size = entry.file_size + 1
                with archive.open(entry) as file:
                    if size > _KEPT_WHILE_MEASURING and entry.filename != "tfplan":
                        size = size if _can_be_large(file.read(_HEAD)) else _KEPT_WHILE_MEASURING
                        file.seek(0)
                    yield entry.filename, file.read(size)

    def _tar_members(self, data: bytes) -> Iterable[tuple[str, bytes]]:
        """A link stands for its file where that is in the archive too."""
        files: dict[str, bytes] = {}
        links: dict[str, str] = {}
        with tarfile.open(fileobj=io.BytesIO(data), mode="r:", errors="replace") as archive:
            for entry in archive:
                self._count(entry.size if entry.issparse() else 0, entries=1)
                if entry.isreg() and (file := archive.extractfile(entry)):
                    files[posixpath.normpath(entry.name)] = file.read()
                elif entry.issym() or entry.islnk():
                    folder = posixpath.dirname(entry.name) if entry.issym() else ""
                    links[entry.name] = posixpath.normpath(posixpath.join(folder, entry.linkname))
        linked = {name: files[target] for name, target in links.items() if target in files}
        self._count(sum(map(len, linked.values())))
        return (files | linked).items()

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


def _can_be_large(head: bytes) -> bool:
    """Of anything else the start is enough to refuse it or pass it over, and the rest would only fill memory."""
    return is_compressed(head) or is_archive(head) or to_utf8(head[:_HEAD]).lstrip().startswith((b"{", b"[command]"))


@contextmanager
def _reading(what: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (*_DAMAGE, zipfile.BadZipFile, tarfile.TarError):
        raise InputError(f"the {what} is cut short or damaged") from None
