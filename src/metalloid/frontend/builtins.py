"""Says what our headers' functions and types stand for, so that nothing after the front end knows their symbols."""

import re

from metalloid.ir.mangling import unmangled
from metalloid.ir.signature import Builtin, Builtins
from metalloid.ir.text import ModuleText, bare
from metalloid.options import Options

_TEXTURE_METHOD = re.compile(r"_ZNK?5__mtl7textureI.*?E\d+((?:sample|gather)(?:_compare)?|read|write)[EI]")
_SUBSCRIPT = re.compile(r"_ZNH5__mtl6vectorI\w+?Lb[01]EEix")


def find_builtins(module: ModuleText, options: Options) -> Builtins:
    is_precise = options.math_functions == "precise"
    symbols = (bare(symbol) for symbol, text in module.items.items() if module.defines(symbol) and "!dbg" not in text)
    return Builtins(
        {symbol: builtin for symbol in symbols if (builtin := _builtin(symbol, is_precise))},
        frozenset(name for name in module.types if name.startswith('%"struct.__mtl::components')),
        is_precise,
        options.math_mode,
    )


def _builtin(symbol: str, is_precise_by_default: bool) -> Builtin | None:
    if symbol.startswith("_ZN5metal"):
        namespace = (name := unmangled(symbol)).rpartition("::")[0]
        return Builtin("function", name, namespace == "precise" if namespace else is_precise_by_default)
    if method := _TEXTURE_METHOD.match(symbol):
        return Builtin("texture", method[1])
    return Builtin("subscript") if _SUBSCRIPT.match(symbol) else None
