"""Conversions, and the functions for marks such as `sensitive`, which `lang.marks` follows apart from the values."""

from functools import partial

from tfknot.lang.conversion import convert
from tfknot.lang.errors import NotUnderstoodError
from tfknot.lang.functions.signatures import builtin
from tfknot.lang.hints import CASTS
from tfknot.lang.types import ANY, Primitive, Type
from tfknot.lang.values import Unseen, Value, derived


def _cast(wanted: Type, value: Value) -> Value:
    if isinstance(value, Unseen) and isinstance(wanted, Primitive) and wanted not in (ANY, value.type):
        return derived(wanted.value, value, type=wanted, not_null=value.not_null)
    return convert(value, wanted)


for _name, _type in {**CASTS, "sensitive": ANY, "nonsensitive": ANY}.items():
    builtin(_name, ANY, needs="nothing", takes_null=True)(partial(_cast, _type))


@builtin("issensitive", ANY, needs="nothing", takes_null=True)
@builtin("ephemeralasnull", ANY, needs="nothing", takes_null=True)
def _depends_on_marks(_value: Value) -> Value:
    raise NotUnderstoodError
