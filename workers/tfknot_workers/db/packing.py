"""How large values are kept in binary columns."""

import zlib
from collections.abc import Mapping

import msgspec

from tfknot.report import BlockSize
from tfknot.report.history import Growth


def pack_blocks(sizes: Mapping[str, BlockSize]) -> bytes:
    return zlib.compress(msgspec.msgpack.encode(sizes), 1)


def unpack_blocks(data: bytes) -> dict[str, BlockSize]:
    return msgspec.msgpack.decode(zlib.decompress(data), type=dict[str, BlockSize])


def unpack_growth(data: bytes | None) -> Growth:
    return msgspec.json.decode(data, type=Growth) if data else Growth(findings=(), forecasts=())
