"""What tables are declared with. Every change to a table needs a migration."""

from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from msgspec import NODEFAULT
from msgspec.structs import FieldInfo
from sqlalchemy import Column, Dialect, MetaData, types

metadata = MetaData()


class SafeText(types.TypeDecorator[str]):
    """PostgreSQL refuses NUL, and neither database takes a lone surrogate; files and URLs can hold both."""

    impl = types.Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and value.replace("\0", "\ufffd").encode(errors="replace").decode()


_COLUMN_TYPES = {
    str: SafeText,
    bytes: types.LargeBinary,
    int: types.BigInteger,
    float: types.Double,
    bool: types.Boolean,
    list: types.JSON,
}


def primary_key(name: str = "id") -> Column[str]:
    return Column(name, SafeText, primary_key=True)


def serial_key() -> Column[int]:
    return Column("id", types.BigInteger().with_variant(types.Integer, "sqlite"), primary_key=True)


def required(name: str, kind: Any = str, default: object = None) -> Column[Any]:
    """`kind` is the Python type of its values, or else a type of SQLAlchemy's."""
    return Column(name, _COLUMN_TYPES.get(kind, kind), nullable=False, default=default)


def optional(name: str, kind: Any = str) -> Column[Any]:
    return Column(name, _COLUMN_TYPES.get(kind, kind))


def column_for(field: FieldInfo) -> Column[Any]:
    """The column that holds a field of a record. Only a field that can be None is nullable."""
    kinds = get_args(field.type) if get_origin(field.type) in (Union, UnionType) else (field.type,)
    kind = str if get_origin(kinds[0]) is Literal else get_origin(kinds[0]) or kinds[0]
    if NoneType in kinds:
        return optional(field.name, kind)
    return required(field.name, kind, None if field.default is NODEFAULT else field.default)
