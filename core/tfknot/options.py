"""What a caller can tune. The core reads no settings of its own."""

from collections.abc import Callable

from msgspec import Struct

MIB = 1024 * 1024


class Limits(Struct, frozen=True, kw_only=True):
    """Bounds on one input, well above real use."""

    size: int = 1024 * MIB
    unpacked_size: int = 1024 * MIB
    entries: int = 50_000
    """Files in an archive or a folder, and module calls in a configuration."""
    declarations: int = 1_000_000
    """Blocks and local values in a configuration, counting each call of a module."""
    nesting: int = 200
    """Depth of an expression or a block."""
    module_depth: int = 32
    archive_depth: int = 4
    log_size: int = 64 * MIB
    configuration_file_size: int = 16 * MIB


class Keys(Struct, frozen=True, kw_only=True):
    """Ways to open what OpenTofu encrypted."""

    passphrases: tuple[str, ...] = ()
    kms_decrypt: Callable[[bytes, dict[str, str]], bytes] | None = None
    """Turns the data key that AWS KMS wrapped, and its encryption context, into the plain key."""

    def __repr__(self) -> str:
        return "Keys(...)"


class Thresholds(Struct, frozen=True, kw_only=True):
    """Estimated seconds from which `slow-plan` is raised."""

    warning_seconds: float = 60
    critical_seconds: float = 600
