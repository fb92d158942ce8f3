"""Defines AIR's functions on textures in Metal, and decodes the samplers that a source declared.

A texture is the address of its `Image`, and a sampler that of its state.
"""

import re
import struct
from collections.abc import Sequence

from metalloid.air.definitions import Call
from metalloid.air.vectors import ShortVector, scalars
from metalloid.ir.types import I1, VOID, Pointer, Type
from metalloid.ir.unsupported import Unsupported

PRELUDE = """
template <class Texture> Texture opened(constant void* image) { return __builtin_bit_cast(Texture, image); }
// In the form that holds its state.
sampler sampler_at(constant void* state) {
  return __builtin_bit_cast(sampler, *(constant ulong*)state << 2 >> 2 | 1ul << 62);
}
"""

_NAME = re.compile(r"(\w+?)_(texture|depth)_((?:[123]d|2d_ms|cube)(?:_array)?|buffer_1d)$")
_QUERIES = ("get_width", "get_height", "get_depth", "get_array_size", "get_num_mip_levels", "get_num_samples")
_ADDRESS_MODES = ("clamp_to_zero", "clamp_to_edge", "repeat", "mirrored_repeat")
_SAMPLER_FIELDS = (
    ("s_address", 3, _ADDRESS_MODES),
    ("t_address", 3, _ADDRESS_MODES),
    ("r_address", 3, _ADDRESS_MODES),
    ("mag_filter", 2, ("nearest", "linear")),
    ("min_filter", 2, ("nearest", "linear")),
    ("mip_filter", 2, ("none", "nearest", "linear")),
    ("coord", 1, ("normalized", "pixel")),
)
"""Those of the first 16 bits, each with its width and its values."""


def is_texture_function(call: Call) -> bool:
    return _NAME.match(call.words[0]) is not None


def define_for_texture(call: Call, values: Sequence[str]) -> str | None:
    """The last argument of an access repeats the texture's `access`."""
    action, kind, layout = _NAME.findall(call.words[0])[0]
    image, *values = values
    colours = [each for each in call.parameters if isinstance(each, ShortVector) and each.length == 4]
    texel = call.spell(colours[0] if action == "write" and colours else scalars(call.result)[0])
    template = kind + layout.replace("buffer_1d", "_buffer")

    def opened(access: str, texel: str = texel) -> str:
        return f"opened<{template}<{texel}, access::{access}>>({image})"

    if action in _QUERIES:
        return f"{opened('read', 'float')}.{action}({', '.join(values)})"
    if action == "is_null":
        return f"is_null_texture({opened('read', 'float')})"
    if action == "fence" and call.result is VOID:
        return f"{opened('read_write', 'float')}.fence()"
    if layout not in ("2d", "2d_array", "3d"):
        return None
    shape, sampler = "".join(map(_letter, call.parameters[1:])), ""
    if shape.startswith("p"):
        shape, sampler = shape[1:], f"sampler_at({values.pop(0)})"
    if kind == "depth":  # The format of its values, of which there is one.
        shape, values = shape[1:], values[1:]
    count = 1 + layout.endswith("array")
    if not shape.startswith("vi"[:count]):
        return None
    point, *layer = values[:count]
    kind = "float" if action in ("sample", "gather") else "int" if sampler else "uint"
    where, rest = ", ".join([f"{kind}{layout[0]}({point})", *layer]), values[count:]
    match action, bool(sampler), shape[count:]:
        case "read", False, "ii":
            return f"{opened('read')}.read({where}, {rest[0]})"
        case "read", True, "vii":
            return f"{opened('read')}.read({sampler}, {where}, int{layout[0]}({rest[0]}), {rest[1]})"
        case "write", False, "vii":
            return f"{opened('write')}.write({rest[0]}, {where}, {rest[1]})"
        case "sample", True, "bvbffi":
            _, offset, is_level, amount, lowest, _ = rest
            start, end = f"{opened('sample')}.sample({sampler}, {where}", f"int{layout[0]}({offset}))"
            biased = f"{start}, bias({amount}), min_lod_clamp({lowest}), {end}"
            return f"{is_level} ? {start}, level({amount}), {end} : {biased}"
        case "gather", True, "bvii":
            return f"{opened('sample')}.gather({sampler}, {where}, int2({rest[1]}), component({rest[2]}))"
    return None


def _letter(type_: Type) -> str:
    if isinstance(type_, ShortVector | Pointer):
        return "v" if isinstance(type_, ShortVector) else "p"
    return "b" if type_ is I1 else type_.text[0]


def sampler_options(state: bytes) -> str:
    """The arguments of the constructor. The function for comparing is left out, since nothing here compares."""
    bits, lowest, highest = struct.unpack_from("<Hxee", state)
    options = [f"lod_clamp({float(lowest)}f, {float(highest)}f)"]
    for name, width, choices in _SAMPLER_FIELDS:
        bits, choice = divmod(bits, 1 << width)
        if choice >= len(choices):
            raise Unsupported(f"a sampler's {name} has the value {choice}, which is not supported")
        options.append(f"{name}::{choices[choice]}")
    if state[7] & 0x7F or any(state[8:]):
        raise Unsupported(
            "a declared sampler's border colour, reduction and bias are not supported in a compiled library"
        )
    return ", ".join(options)
