"""Describes kernels and function constants, and checks their declarations as Metal does."""

import re
from collections.abc import Callable
from dataclasses import replace
from itertools import count

from metalloid.frontend.clang import Position
from metalloid.frontend.data_types import TypeReader
from metalloid.frontend.module import Annotation, Module
from metalloid.frontend.spelling import metal_spelling
from metalloid.ir.signature import DataType, FunctionConstant, Parameter, Place, Signature

_SLOT_COUNTS = {"buffer": 31, "threadgroup": 31, "texture": 128, "sampler": 16}
_CONSTANT_COUNT = 65536
_COORDINATES = frozenset(
    {"thread_position_in_grid", "thread_position_in_threadgroup", "threadgroup_position_in_grid"}
    | {"threads_per_grid", "threads_per_threadgroup", "dispatch_threads_per_threadgroup", "threadgroups_per_grid"}
)
_STAGE_IN_COORDINATES = frozenset({"grid_origin", "grid_size"})
_COUNTS = frozenset(
    {"thread_index_in_threadgroup", "thread_index_in_simdgroup", "thread_index_in_quadgroup"}
    | {"simdgroup_index_in_threadgroup", "simdgroups_per_threadgroup", "dispatch_simdgroups_per_threadgroup"}
    | {"quadgroup_index_in_threadgroup", "quadgroups_per_threadgroup", "dispatch_quadgroups_per_threadgroup"}
    | {"threads_per_simdgroup", "thread_execution_width"}
)
_ROLES = frozenset(_SLOT_COUNTS) | _COORDINATES | _STAGE_IN_COORDINATES | _COUNTS
_DECLARE = re.compile(r"#dbg_declare\(ptr (%[^,]+), (!\d+), .*, (!\d+)\)")


class DeclarationError(Exception):
    def __init__(self, place: Place, message: str) -> None:
        super().__init__(message)
        self.place = place
        self.message = message


class UnsupportedDeclaration(DeclarationError):
    """Valid Metal, so it must not stop the source's other kernels from loading."""


class Reflection:
    def __init__(self, module: Module, locate: Callable[[Position], Place]) -> None:
        self._module = module
        self._locate = locate
        self._types = TypeReader(module.metadata)
        self._annotations = module.global_annotations()

    def kernel_symbols(self) -> dict[int, str]:
        """By the number of the outline's entry."""
        marks = ((symbol, mark) for symbol, marks in self._annotations.items() for mark in marks)
        return {mark.numbers[0]: symbol for symbol, mark in marks if mark.name == "kernel"}

    def constants(self) -> tuple[FunctionConstant, ...]:
        metadata = self._module.metadata
        found: dict[int, FunctionConstant] = {}
        marks = [(mark, symbol) for symbol, marks in self._annotations.items() for mark in marks]
        for mark, symbol in sorted((pair for pair in marks if pair[0].name == "constant"), key=lambda p: p[0].line):
            variable = metadata[metadata[_debug_reference(self._module.items[symbol])].fields["var"]]
            name, index = variable.text("name").removeprefix("__mtl_probe_"), mark.numbers[0]
            data, place = self._types.data_type(variable.fields["type"]), self._locate((mark.line, 0))
            if data.kind not in ("scalar", "vector"):
                raise DeclarationError(place, f"a function constant must be a scalar or a vector, not '{data.name}'")
            if not 0 <= index < _CONSTANT_COUNT:
                raise DeclarationError(place, f"a function constant's index must be 0 to {_CONSTANT_COUNT - 1}")
            if index in found:
                raise DeclarationError(place, f"function constant '{found[index].name}' already has index {index}")
            found[index] = FunctionConstant(name, index, data.scalar or data.name)
        return tuple(found.values())

    def signature(self, name: str, symbol: str, place: Place) -> Signature:
        metadata, function = self._module.metadata, self._module.items[symbol]
        subprogram = metadata[_debug_reference(function[: function.index("\n")])]
        result = self._types.data_type(
            _result_type(metadata[metadata[subprogram.fields["type"]].fields["types"]].items)
        )
        if result.kind != "void":
            raise DeclarationError(place, f"a kernel must return void, not '{result.name}'")

        annotations = self._module.annotations("\n".join(re.findall(r"@llvm\.var\.annotation.*", function)))
        parameters: list[Parameter] = []
        conditional = set()
        for address, reference, location in _DECLARE.findall(function):
            variable = metadata[reference]
            if "arg" in variable.fields:
                marks = {mark.name: mark for mark in annotations.get(address, ())}
                if "function_constant" in marks:
                    conditional.add(len(parameters))
                where = self._locate(self._module.position(location))
                parameters.append(self._parameter(variable.text("name"), variable.fields["type"], marks, where))
        _check_positions(parameters)

        limits = {mark.name: mark.numbers for mark in self._annotations[symbol]}
        total, required = (
            limits.get("max_total_threads_per_threadgroup"),
            limits.get("required_threads_per_threadgroup"),
        )
        if any(not 0 < number < 1 << 32 for number in (*(total or ()), *(required or ()))):
            raise DeclarationError(place, "a number of threads must be positive, and fit in 32 bits")
        x, y, z = (*(required or ()), 1, 1, 1)[:3]
        return Signature(
            name,
            symbol[1:].strip('"'),
            _assign_slots(parameters, conditional),
            place,
            max_total_threads=total[0] if total else None,
            required_threads=(x, y, z) if required else None,
        )

    def _parameter(self, name: str, reference: str, marks: dict[str, Annotation], place: Place) -> Parameter:
        name = metal_spelling(name)
        # A condition that is not known yet counts as true.
        enabled = "function_constant" not in marks or marks["function_constant"].numbers != (0,)
        pointer = self._types.pointer(reference)
        data = self._types.data_type(pointer.target if pointer else reference)
        spelling = pointer.spelling if pointer else data.name

        if pointer and pointer.address_space == "thread":
            raise DeclarationError(place, f"a kernel's '{spelling}' must be in device, constant or threadgroup memory")
        fitting: str | None
        if pointer:
            fitting = "threadgroup" if pointer.address_space == "threadgroup" else "buffer"
        else:
            fitting = self._types.resource_kind(reference)
        role = _role([mark for mark in marks if mark != "function_constant"], fitting, data, spelling, place)
        index = marks[role].numbers[0] if role in marks and role in _SLOT_COUNTS else None
        parameter = Parameter(name, role, index, spelling, data, place, enabled=enabled)
        if pointer is None:
            return parameter
        return replace(
            parameter, address_space=pointer.address_space, is_reference=pointer.is_reference, is_const=pointer.is_const
        )


def _debug_reference(line: str) -> str:
    return line[line.rindex("!dbg ") :].split()[1].rstrip(",")


def _result_type(types: list[str]) -> str | None:
    return None if types[0] == "null" else types[0]


def _role(written: list[str], fitting: str | None, data: DataType, spelling: str, place: Place) -> str:
    """`fitting` is the kind of slot that the parameter's type could take."""
    if "stage_in" in written:
        raise UnsupportedDeclaration(place, "[[stage_in]] is not supported: read the values from a buffer")
    roles = [name for name in written if name in _ROLES]
    if len(roles) > 1:
        raise DeclarationError(place, f"a parameter cannot be both [[{roles[0]}]] and [[{roles[1]}]]")
    if not roles:
        if fitting:
            return fitting
        if written:
            raise DeclarationError(place, f"[[{written[0]}]] is not an attribute of a kernel's parameter")
        if data.kind == "struct":
            raise UnsupportedDeclaration(place, f"'{spelling}' by value is not supported: use 'constant {spelling}&'")
        raise DeclarationError(place, f"a kernel's '{spelling}' needs an attribute, or must be 'constant {spelling}&'")
    role = roles[0]
    if role in _SLOT_COUNTS:
        if role != fitting:
            raise DeclarationError(place, f"'{spelling}' is not a valid type for [[{role}]]")
    elif not re.fullmatch(r"(uint|ushort)" if role in _COUNTS else r"(uint|ushort)[23]?", spelling):
        choices = "uint or ushort" if role in _COUNTS else "uint, ushort or a vector of two or three"
        raise DeclarationError(place, f"'{spelling}' is not a valid type for [[{role}]]: it must be {choices}")
    return role


def _check_positions(parameters: list[Parameter]) -> None:
    coordinates = [parameter for parameter in parameters if parameter.role in _COORDINATES]
    for parameter in coordinates[1:]:
        if parameter.data.count != coordinates[0].data.count:
            first = f"'{coordinates[0].type}' of [[{coordinates[0].role}]]"
            text = f"[[{parameter.role}]] must have as many components as the {first}"
            raise DeclarationError(parameter.place, text)


def _assign_slots(parameters: list[Parameter], conditional: set[int]) -> tuple[Parameter, ...]:
    """A parameter with no index takes the first one that is free. Conditional parameters may share one."""
    owners: dict[tuple[str, int], int] = {}
    ordered = sorted(enumerate(parameters), key=lambda pair: pair[1].index is None)
    for position, parameter in ordered:
        role, index = parameter.role, parameter.index
        if role not in _SLOT_COUNTS:
            continue
        width = parameter.data.count if role in ("texture", "sampler") and parameter.data.count else 1
        if index is None:
            index = next(i for i in count() if all((role, i + step) not in owners for step in range(width)))
            parameters[position] = replace(parameter, index=index)
        if not 0 <= index <= _SLOT_COUNTS[role] - width:
            raise DeclarationError(
                parameter.place, f"a {role} index must be 0 to {_SLOT_COUNTS[role] - 1}, not {index}"
            )
        for slot in range(index, index + width):
            owner = owners.setdefault((role, slot), position)
            if owner != position and not {owner, position} & conditional:
                raise DeclarationError(parameter.place, f"[[{role}({slot})]] is taken by '{parameters[owner].name}'")
    return tuple(parameters)
