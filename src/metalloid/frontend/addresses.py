"""Reserves the objects that a kernel reaches through addresses in its buffers. The runtime fills them."""

import re
from collections.abc import Collection, Iterator
from itertools import islice

from metalloid.ir.signature import ADDRESS_MAP, DataType, Parameter, Place

_POINTER_FROM_INTEGER = re.compile(
    r"inttoptr i64 %.* to ptr addrspace\([14]\), !dbg|^define [^@]* addrspace\([14]\) @\w*as_type"
)
_POINTER_FROM_BUFFER = "load ptr addrspace(1), ptr addrspace(1) "
_PUNNED = re.compile(r'(%\S+) = (?:alloca|getelementptr inbounds(?: nuw)? \[\d+ x) (?:i64|%"?union\.)')
_POINTER_LOAD = re.compile(r"load ptr addrspace\([14]\), ptr (%[^,]+)")
_MOST_NAMED = 1024
_POOL_SIZE = 256
"""For addresses whose number the types do not tell."""
_SPARE = 16
"""For arrays that overlap, and for addresses that travel in other types."""
_BYTES = DataType("void", "void", 0, 1)


def reserve_objects(parameters: list[Parameter], functions: Collection[str], place: Place) -> list[Parameter]:
    """An object is named by the way to its address, such as `arguments.rows[2]`, and the pool's have one name.

    Any `ulong` may be an address, if the kernel's `functions` make pointers of integers or of untyped bytes.
    """
    is_declared = any(each.role == "buffer" and each.data.holds("pointer") for each in parameters)
    integers_too = any(
        _POINTER_FROM_INTEGER.search(text)
        or (not is_declared and _POINTER_FROM_BUFFER in text)
        or {*_PUNNED.findall(text)} & {*_POINTER_LOAD.findall(text)}
        for text in functions
    )
    named: list[Parameter] = []
    needs_pool = False
    for parameter in parameters:
        if not (parameter.is_data_buffer and parameter.enabled):
            continue
        for path, data in islice(_addresses(parameter.name, parameter.data, integers_too), _MOST_NAMED + 1):
            if not parameter.is_reference or len(named) >= _MOST_NAMED:
                needs_pool = True
                break
            is_texture = data.name.startswith(("texture", "depth"))
            named += [_indirect(path, data.name, data.element or _BYTES, place)] * (1 + is_texture)
            points_back = data.element is None and data.name.endswith(("*", "&"))
            needs_pool |= points_back or any(_addresses(path, data.element or _BYTES, integers_too))
    if not (named or needs_pool or integers_too):
        return []
    unnamed = _indirect("(an address in a buffer)", "ulong" if integers_too else "device void*", _BYTES, place)
    return [*named, *[unnamed] * (_POOL_SIZE if needs_pool else _SPARE), _indirect(ADDRESS_MAP, "", _BYTES, place)]


def _addresses(path: str, data: DataType, integers_too: bool) -> Iterator[tuple[str, DataType]]:
    if data.kind == "pointer" or (integers_too and data.name in ("ulong", "long")):
        yield path, data
    elif data.kind == "array" and data.element and any(_addresses(path, data.element, integers_too)):
        for index in range(data.count):
            yield from _addresses(f"{path}[{index}]", data.element, integers_too)
    for field in data.fields:
        yield from _addresses(f"{path}.{field.name}", field.type, integers_too)


def _indirect(name: str, spelling: str, data: DataType, place: Place) -> Parameter:
    return Parameter(name, "indirect", None, spelling, data, place, "device", homes=())
