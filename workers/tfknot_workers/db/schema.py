"""What tables are declared with. Every change to a table needs a migration."""

from typing import Any

from sqlalchemy import BigInteger, Column, Dialect, Integer, MetaData, Text, TypeDecorator

metadata = MetaData()


class SafeText(TypeDecorator[str]):
    """PostgreSQL refuses NUL, and neither database takes a lone surrogate; files and URLs can hold both."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and value.replace("\0", "\ufffd").encode(errors="replace").decode()


def primary_key(name: str = "id") -> Column[str]:
    return Column(name, SafeText, primary_key=True)


def serial_key() -> Column[int]:
    return Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True)


def required(name: str, kind: Any = SafeText, default: object = None) -> Column[Any]:
    return Column(name, kind, nullable=False, default=default)


def optional(name: str, kind: Any = SafeText) -> Column[Any]:
    return Column(name, kind)
