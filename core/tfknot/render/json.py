"""A report for programs."""

import msgspec


def as_json(report: msgspec.Struct) -> str:
    """For a workspace's report, a fleet's or a split."""
    return msgspec.json.format(msgspec.json.encode(report)).decode() + "\n"
