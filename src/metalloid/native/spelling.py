"""How the table's types and methods are written in Objective-C."""

from metalloid.api.signatures import INTERFACES, Method, Type

_POINTERS = {"bytes": "const void *", "memory": "void *"}


def spell(type_: Type) -> str:
    arguments = ", ".join(map(spell, type_.arguments))
    match type_.kind:
        case "pointer":
            return _POINTERS[type_.name]
        case "array":
            return f"{arguments} const{' __unsafe_unretained' * (type_.arguments[0].kind == 'object')} *"
        case "out":
            return f"{arguments} *"
        case "block":
            return f"void (^)({arguments or 'void'})"
    if type_.name in INTERFACES and INTERFACES[type_.name].is_protocol:
        return f"id<{type_.name}>"
    if type_.kind in ("void", "integer", "bool", "real", "struct") or not type_.name.startswith(("NS", "MTL")):
        return type_.name
    return f"{type_.name}{f'<{arguments}>' * bool(arguments)} *"


def declare(method: Method) -> str:
    """Its parameters are a0, a1 and so on."""
    parts = zip(method.selector.split(":"), method.parameters, strict=False)
    body = " ".join(f"{part}:({spell(type_)})a{rank}" for rank, (part, type_) in enumerate(parts))
    return f"{'-+'[method.is_static]} ({spell(method.result)}){body or method.selector}"
