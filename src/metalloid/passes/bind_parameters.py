"""Gives the module an entry with no parameters, which fetches the kernel's arguments and calls it."""

from collections import defaultdict
from dataclasses import replace

from metalloid.ir import ops
from metalloid.ir.builder import KEEP, Builder, rewrite
from metalloid.ir.model import FALSE, Argument, Block, Function, Global, Instruction, Module, Value, constant
from metalloid.ir.program import Settings, Site
from metalloid.ir.signature import Home, Parameter, Signature
from metalloid.ir.types import CONSTANT, DEVICE, I8, I32, I64, THREADGROUP, VOID, array, integer, pointer
from metalloid.ir.unsupported import Unsupported

_ON_STAGE = (ops.STAGE, ops.BLOCK_PRODUCT)
ENTRY = "kernel"

_Contents = list[tuple[int, int, Parameter]]
"""The parameters that an argument or a variable holds, each after its offset there and its position."""

_SPACES = {"device": DEVICE, "threadgroup": THREADGROUP}
_PER_AXIS = {
    "thread_position_in_threadgroup": ops.LOCAL_ID,
    "threadgroup_position_in_grid": ops.GROUP_ID,
    "threads_per_threadgroup": ops.GROUP_SIZE,
    "dispatch_threads_per_threadgroup": ops.FULL_GROUP_SIZE,
    "threadgroups_per_grid": ops.GROUP_COUNT,
    "threads_per_grid": ops.GRID_SIZE,
    "grid_size": ops.GRID_SIZE,
}


def bind_parameters(module: Module, signature: Signature, settings: Settings) -> None:
    kernel, entry = module.kernel, Function(ENTRY)
    builder = Builder(entry.add_block("entry"), Site(signature.place))
    contents: dict[int | str, _Contents] = defaultdict(list)
    for number, parameter in enumerate(signature.parameters):
        for home in (Home(number),) if parameter.homes is None else parameter.homes:
            contents[home.holder].append((home.offset, number, parameter))
    for variable in [each for each in module.globals if each.symbol in contents]:
        _localise(module, variable, contents[variable.symbol])
    _initialise_globals(builder, module)
    arguments = [_argument(builder, argument, contents[number]) for number, argument in enumerate(kernel.arguments)]
    builder.site = None  # or the kernel's own line would end every chain of calls
    builder.append("call", kernel.result, kernel, *arguments)
    builder.append("ret")
    module.functions.insert(0, entry)

    def fix_settings(builder: Builder, instruction: Instruction) -> Value | None:
        if instruction.op == ops.SIMD_WIDTH:
            return constant(I32, settings.simd_width)
        if instruction.op in (ops.HAS_FRAGMENTS, ops.IS_CHECKED):  # The checker has answered the second by now.
            return constant(instruction.type, instruction.op == ops.HAS_FRAGMENTS and settings.has_fragments)
        if instruction.op == ops.HAS_STAGE or (instruction.op in _ON_STAGE and not settings.has_stage):
            return constant(instruction.type, settings.has_stage)
        if instruction.op == ops.SIMD_LANE:
            return builder.and_(builder.append(ops.SIMD_LANE, I32), settings.simd_width - 1)  # tells LLVM the range
        return KEEP

    for function in module.functions:
        rewrite(function, fix_settings)


def _initialise_globals(builder: Builder, module: Module) -> None:
    """Globals whose values Clang could not work out are computed as each thread starts."""
    for variable in module.globals:
        if variable.space != THREADGROUP and not variable.is_constant:
            variable.is_constant = any(variable.data or ()) or bool(variable.addresses)
            if not variable.is_constant:
                builder.append("llvm.memset", VOID, variable, constant(I8, 0), constant(I64, variable.size), FALSE)
    for initialiser in module.initialisers:
        builder.append("call", VOID, initialiser)
    module.initialisers = []


def _localise(module: Module, variable: Global, contents: _Contents) -> None:
    """Each function gets its own copy of a program-scope binding, since a position differs between threads."""
    module.globals.remove(variable)
    for function in module.functions:
        if any(variable in instruction.operands for instruction in function.instructions()):
            builder = Builder(Block())
            copy: Value = _filled(builder, variable.size, variable.alignment, contents)
            if copy.type is not variable.type:
                copy = builder.append("addrspacecast", variable.type, copy)
            function.substitute({variable: copy})
            function.blocks[0].instructions[:0] = builder.block.instructions


def _argument(builder: Builder, argument: Argument, contents: _Contents) -> Value:
    if type_ := argument.by_value:
        return _filled(builder, type_.size, type_.alignment, contents)
    _, number, parameter = contents[0]
    return _members(builder, number, parameter)[0]


def _filled(builder: Builder, size: int, alignment: int, contents: _Contents) -> Value:
    variable = builder.variable(array(I8, size), alignment=alignment)
    for offset, number, parameter in contents:
        for index, member in enumerate(_members(builder, number, parameter)):
            builder.store(member, builder.offset(variable, offset + index * member.type.size))
    return variable


def _members(builder: Builder, number: int, parameter: Parameter) -> list[Value]:
    data = parameter.data
    if parameter.role in ("buffer", "threadgroup", "texture", "sampler", "indirect"):
        space = _SPACES.get(parameter.address_space, CONSTANT)
        address = builder.append(ops.PARAMETER, pointer(space), constant(I32, number))
        return _staged(builder, address, parameter) if parameter.is_staged else [address]
    component = integer(8 * (data.element or data).size)
    return [builder.resize(_position(builder, parameter, axis), component) for axis in range(data.count or 1)]


def _staged(builder: Builder, address: Value, parameter: Parameter) -> list[Value]:
    """The components of the thread's element, or of the only one. Threads count along x first."""
    data = parameter.data
    component = integer(8 * (data.element or data).size)
    if not parameter.enabled:
        return [constant(component, 0)] * (data.count or 1)
    if not parameter.is_reference:
        thread: Value = constant(I64, 0)
        place = replace(parameter, role="thread_position_in_grid")
        for axis in (2, 1, 0):
            extent = builder.resize(builder.append(ops.GRID_SIZE, I32, constant(I32, axis)), I64)
            thread = builder.add(builder.mul(thread, extent), builder.resize(_position(builder, place, axis), I64))
        address = builder.offset(address, builder.mul(thread, data.size))
    return [builder.load(component, builder.offset(address, at * component.size)) for at in range(data.count or 1)]


def _position(builder: Builder, parameter: Parameter, axis: int) -> Value:
    def ask(op: str, axis: int = axis) -> Value:
        return builder.append(op, I32, constant(I32, axis))

    role = parameter.role
    if role in _PER_AXIS:
        return ask(_PER_AXIS[role])
    width = constant(I32, 4) if "quadgroup" in role else builder.append(ops.SIMD_WIDTH, I32)
    match role.replace("quadgroup", "simdgroup"):
        case "thread_position_in_grid":
            return builder.add(builder.mul(ask(ops.GROUP_ID), ask(ops.FULL_GROUP_SIZE)), ask(ops.LOCAL_ID))
        case "grid_origin":
            return constant(I32, 0)
        case "thread_index_in_threadgroup":
            return builder.append(ops.THREAD_INDEX, I32)
        case "threads_per_simdgroup" | "thread_execution_width":
            return width
        case "thread_index_in_simdgroup":
            return builder.binary("urem", builder.append(ops.SIMD_LANE, I32), width)
        case "simdgroup_index_in_threadgroup":
            return builder.binary("udiv", builder.append(ops.THREAD_INDEX, I32), width)
        case "simdgroups_per_threadgroup" | "dispatch_simdgroups_per_threadgroup":
            op = ops.FULL_GROUP_SIZE if role.startswith("dispatch") else ops.GROUP_SIZE
            threads = builder.mul(builder.mul(ask(op, 0), ask(op, 1)), ask(op, 2))
            return builder.binary("udiv", builder.add(threads, builder.sub(width, 1)), width)
    raise Unsupported(f"[[{role}]] is not supported in a kernel", Site(parameter.place))
