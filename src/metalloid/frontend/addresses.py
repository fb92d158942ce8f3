"""Reserves the objects that a kernel reaches through addresses in its buffers. `runtime/indirect.py` fills them."""

from collections.abc import Iterator
from itertools import islice

from metalloid.ir.signature import DataType, Parameter, Place

_MOST_NAMED = 1024
_POOL_SIZE = 256
"""For addresses whose number the types do not tell."""
_BYTES = DataType("void", "void", 0, 1)


def reserve_objects(parameters: list[Parameter], integers_too: bool, place: Place) -> list[Parameter]:
    """An object is named by the way to its address, such as `arguments.rows[2]`, and the pool's have one name.

    `integers_too` says that the kernel makes pointers from integers, so that any `ulong` may be an address.
    """
    named: list[Parameter] = []
    needs_pool = False
    for parameter in parameters:
        if parameter.role != "buffer" or not parameter.enabled or not parameter.type.endswith(("*", "&", "]")):
            continue
        for path, data in islice(_addresses(parameter.name, parameter.data, integers_too), _MOST_NAMED + 1):
            if not parameter.is_reference or len(named) >= _MOST_NAMED:
                needs_pool = True
                break
            is_texture = data.name.startswith(("texture", "depth"))
            named += [_indirect(path, data.name, data.element or _BYTES, place)] * (1 + is_texture)
            needs_pool |= data.element is not None and any(_addresses(path, data.element, integers_too))
    return named + [_indirect("(an address in a buffer)", "device void*", _BYTES, place)] * (_POOL_SIZE * needs_pool)


def _addresses(path: str, data: DataType, integers_too: bool) -> Iterator[tuple[str, DataType]]:
    if data.kind == "pointer" or (integers_too and data.name == "ulong"):
        yield path, data
    elif data.kind == "array" and data.element and any(_addresses(path, data.element, integers_too)):
        for index in range(data.count):
            yield from _addresses(f"{path}[{index}]", data.element, integers_too)
    for field in data.fields:
        yield from _addresses(f"{path}.{field.name}", field.type, integers_too)


def _indirect(name: str, spelling: str, data: DataType, place: Place) -> Parameter:
    return Parameter(name, "indirect", None, spelling, data, place, "device", homes=())
