"""What is bound to a dispatch, held against what its kernel declares and does."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress

import numpy as np

import metalloid
from metalloid.api.host_memory import view_bytes
from metalloid.api.library import Function
from metalloid.api.resource import Resource
from metalloid.check.engine.footprints import Use
from metalloid.check.explain.trace_context import TraceContext
from metalloid.check.finding import Finding
from metalloid.dispatch.model import Binding
from metalloid.driver.jobs import Prepare
from metalloid.ir.program import Site
from metalloid.ir.signature import DataType

_WIDER = {"float": ("double", "f4", "f8"), "half": ("float", "f2", "f4")}
_USUAL = 1e-12, 1e12
_MOST_LOOKED_AT = 4096

Doubt = tuple[str, str]
"""What is wrong with a parameter, and the cure."""


def doubtful_bindings(context: TraceContext, bound: Mapping[str, Resource | None]) -> Iterator[Finding]:
    for binding in context.memory.bound.values():
        parameter = binding.parameter
        if parameter.name not in bound or parameter.role not in ("buffer", "texture"):
            continue
        is_inline = bound[parameter.name] is None
        if parameter.role == "texture":
            doubt = _unbound(context, binding) if is_inline else None
        elif binding.length and not parameter.type.startswith("visible_function_table"):
            doubt = _too_short(context, binding) or _other_type(context, binding, is_inline)
            doubt = doubt or (_writable(binding) if is_inline else None)
        else:
            continue
        if doubt:
            message = f"'{parameter.name}' {doubt[0]}"
            yield context.finding("invalid-binding", Site(parameter.place), message, severity="warning", hint=doubt[1])


def optional_constants(function: Function, kernel: metalloid.Kernel) -> str:
    """The names of those that its file tests for a value, if giving them one changes the kernel."""
    program = kernel._program
    source = "\n".join(kernel._specialisation.module.lines(program.signature.place.file))
    tested = re.findall(r"is_function_constant_defined\s*\(\s*(\w+)", source)
    values = {
        each.name: True if each.type == "bool" else 3 for each in function.library.constants if each.name in tested
    }
    with suppress(metalloid.Error):
        other = function.library.kernel(function.name, values, target=function.device.target.name) if values else None
        if other and other._specialisation.compile(Prepare()).llvm != kernel._specialisation.compile(Prepare()).llvm:
            return ", ".join(values)
    return ""


def _unbound(context: TraceContext, binding: Binding) -> Doubt | None:
    parameter, program = binding.parameter, context.program
    source = context.dispatch.code.module.lines(parameter.place.file)
    is_optional = not source or any("is_null_texture" in line for line in source)
    if is_optional or program.signature.parameters.index(parameter) not in program.traits.used_parameters:
        return None
    return "is used, and no texture is bound to it", f"call setTexture with index {parameter.index}"


def _writable(binding: Binding) -> Doubt | None:
    if binding.parameter.address_space != "device" or binding.parameter.is_const:
        return None
    if binding.may_be_written:
        return "comes from setBytes, so what the kernel writes to it is lost", "bind a buffer with setBuffer"
    return "is writable and comes from setBytes, which Metal's validation refuses", "declare it constant or const"


def _too_short(context: TraceContext, binding: Binding) -> Doubt | None:
    """If the kernel went past the end, that is reported already."""
    data = binding.parameter.data
    is_open_ended = bool(data.fields) and data.fields[-1].type.kind == "array"
    if not binding.parameter.is_reference or binding.length >= data.size or is_open_ended or context.trace.records:
        return None
    problem = f"has {data.size} bytes and is given {binding.length}, which Metal's validation refuses"
    return problem, f"lay the host's value out as {data.name} is, with its padding"


def _other_type(context: TraceContext, binding: Binding, is_inline: bool) -> Doubt | None:
    """The bytes make ordinary numbers of another type, and the length or their value as declared speaks for that."""
    parameter, data = binding.parameter, binding.parameter.data
    if (scalar := _only_scalar(data)) not in _WIDER:
        return None
    name, narrow, wide = _WIDER[scalar]
    memory = view_bytes(binding.address, min(binding.length, _MOST_LOOKED_AT))
    cure = f"convert the host's value to {scalar}"
    if (parameter.is_reference or is_inline) and data.name == "float" and binding.length in (4, 8):
        number = int(memory.view(f"i{binding.length}")[0])
        if 0 < abs(number) < 1 << 22 and not binding.may_be_written:
            return f"is a float, and is given what looks like the integer {number}", cure
    if parameter.is_reference:
        is_double_length = binding.length == 2 * data.size and not binding.may_be_written
    else:
        is_double_length = _bytes_read(context, binding) * 2 == binding.length and not binding.may_be_written
    if not is_double_length or len(memory) % np.dtype(wide).itemsize:
        return None
    meant, seen = memory.view(wide), memory.view(narrow)
    # Two ordinary floats make an ordinary double too, but the low half of a double is zero or wild.
    is_telling = (is_inline and parameter.is_reference and scalar == "float") or not _are_usual(seen[::2])
    if not (is_telling and _are_usual(meant)):
        return None
    problem = f"holds {scalar}s, and is given what look like {name}s: the kernel reads {meant[0]:g} as {seen[0]:g}"
    return problem, cure


def _only_scalar(data: DataType) -> str:
    parts = [data.element] if data.element and data.kind != "pointer" else [each.type for each in data.fields]
    scalars = set(map(_only_scalar, parts)) or {data.scalar}
    return scalars.pop() if len(scalars) == 1 else ""


def _bytes_read(context: TraceContext, binding: Binding) -> int:
    """If they are all at the start."""
    for each in context.trace.footprints:
        if each.use is Use.READ and each.cluster.members == [binding]:
            length = int(each.runs.ends[-1]) - binding.address
            return length * (int((each.runs.ends - each.runs.starts).sum()) == length)
    return 0


def _are_usual(numbers: np.ndarray[tuple[int, ...], np.dtype[np.floating]]) -> bool:
    """Not all of them are zero."""
    with np.errstate(invalid="ignore"):
        sizes = np.abs(numbers[numbers != 0].astype(np.float64))
        return bool(len(sizes) and ((sizes > _USUAL[0]) & (sizes < _USUAL[1])).all())
