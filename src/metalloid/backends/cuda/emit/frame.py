"""What the code of one function can reach: the dispatch, its callers, and the support routines."""

from functools import cached_property

from metalloid.backends.cuda import abi
from metalloid.backends.cuda.binary import FaultSite
from metalloid.backends.cuda.variant import VECTOR_BYTES, Variant
from metalloid.backends.outcome import FaultKind
from metalloid.ir.builder import Builder
from metalloid.ir.model import Argument, Block, Constant, Function, Global, Instruction, Value, constant
from metalloid.ir.program import Site
from metalloid.ir.types import DEVICE, I1, I8, I32, I64, PTR, THREADGROUP, VOID, Type, align_up, array, pointer
from metalloid.passes.lower_pointers import Objects

_THREAD, _PARAMETER = 5, 101
"""LLVM's address spaces for thread memory, and for a kernel's parameters."""


class Unit:
    """What all the functions of a kernel share."""

    def __init__(self, objects: Objects, variant: Variant) -> None:
        self.objects = objects
        self.variant = variant
        self.layout = abi.DispatchLayout(objects.signature)
        self.fault_sites: dict[FaultSite, int] = {}
        self.routines: dict[str, Function] = {}
        self.shared_memory = Global("shared_memory", THREADGROUP, 0, VECTOR_BYTES, is_constant=False)
        self.globals = [self.shared_memory]
        self.shared_bytes = 0
        self.shared_offsets: dict[Global, int] = {}
        self.tables: dict[Global, Global] = {}
        for variable in objects.globals:
            if variable.space == THREADGROUP:
                self.shared_offsets[variable] = self.shared_bytes
                self.shared_bytes += align_up(variable.size, VECTOR_BYTES)
            elif variable.is_constant:
                self.tables[variable] = self.table(variable.data or bytes(variable.size))

    def table(self, data: bytes | bytearray) -> Global:
        """Constants go to device memory, which serves lanes that read different entries at once."""
        self.globals.append(table := Global("table", DEVICE, len(data), VECTOR_BYTES, is_constant=True))
        table.data = bytearray(data) or None
        return table

    def site(self, site: FaultSite) -> Constant:
        return constant(I32, self.fault_sites.setdefault(site, len(self.fault_sites)))


class Frame:
    def __init__(self, unit: Unit, function: Function, is_kernel: bool) -> None:
        self.unit = unit
        self.variant = unit.variant
        self.function = function
        self.is_kernel = is_kernel
        self.prologue = Builder(Block("prologue"))
        """Becomes the function's first block."""
        self.dispatch = self.add_argument(PTR, "dispatch")
        self.depth = self.inherit(I32, "depth")
        self.outer_locals = self.inherit(PTR, "locals")
        """A list of the callers' variables that pointers may lead to."""
        self.stack_floor = self.inherit(I64, "floor")
        self.entry_mask = self.inherit(I32, "mask", -1)
        self.in_hot_loops: set[Instruction] = set()
        self.forks: dict[Value, Instruction] = {}
        """By its doubt, the branch that chooses speculated code."""

    def add_argument(self, type_: Type, name: str) -> Value:
        self.function.arguments.append(Argument(type_, name))
        return self.function.arguments[-1]

    def inherit(self, type_: Type, name: str, in_kernel: int = 0) -> Value:
        return constant(type_, in_kernel) if self.is_kernel else self.add_argument(type_, name)

    @cached_property
    def own_dispatch(self) -> Value:
        """The dispatch by the fastest way to it, which only the kernel has."""
        return self.prologue.cast("addrspacecast", self.dispatch, pointer(_PARAMETER) if self.is_kernel else PTR)

    def field(self, type_: Type, offset: int) -> Value:
        return self.prologue.load(type_, self.prologue.offset(self.own_dispatch, offset))

    @cached_property
    def status(self) -> Value:
        return self.field(pointer(DEVICE), abi.DISPATCH_HEAD.offsets["status"])

    @cached_property
    def request(self) -> Instruction:
        """Holds the arguments of a move, and then the values that it moves."""
        return self.prologue.variable(array(I8, abi.REQUEST.size), "request", VECTOR_BYTES)

    def reserve_values(self, builder: Builder, size: int) -> Value:
        self.request.detail = array(I8, max(abi.REQUEST.size + size, self.request.detail.size))
        return builder.offset(self.request, abi.REQUEST.size)

    def ask(self, builder: Builder, routine: str, **fields: Value) -> None:
        request = builder.cast("addrspacecast", self.request, pointer(_THREAD))
        for name, value in fields.items():
            builder.store(value, builder.offset(request, abi.REQUEST.offsets[name]))
        self.call(builder, routine, VOID, request)

    def call(self, builder: Builder, name: str, result: Type, *arguments: Value) -> Value:
        """Calls a routine of `support.ll`."""
        routine = Function(name, result, (Argument(each.type) for each in arguments))
        return builder.append("call", result, self.unit.routines.setdefault(name, routine), *arguments)

    def stop(self, builder: Builder, code: abi.StopCode, site: Site | None) -> list[Value]:
        self.call(builder, "mtl_stop", VOID, self.status, self._cause(code, site))
        return []

    def poll(self, builder: Builder, is_due: Value, site: Site | None) -> None:
        self.call(builder, "mtl_poll", VOID, self.status, self._cause(abi.StopCode.WANTED, site), is_due)

    def _cause(self, code: abi.StopCode, site: Site | None) -> Value:
        return constant(I32, code << abi.SITE_BITS | self.unit.site(FaultSite(site)).bits)

    def report(self, builder: Builder, guarded: Instruction, kind: FaultKind, size: int, *what: Value) -> list[Value]:
        """`what` is the object, the offset and the limit."""
        routine = "mtl_fault_in_loop" if guarded in self.in_hot_loops else "mtl_fault"
        site = self.unit.site(FaultSite(guarded.site, kind, size))
        self.call(builder, routine, VOID, self.hide(builder, self.status), site, *what)
        return []

    def raise_doubt(self, builder: Builder, doubt: Value, condition: Value) -> None:
        builder.store(builder.or_(builder.load(I1, doubt), condition), doubt)

    def speculate_only_if(self, doubt: Value, condition: Value) -> None:
        """The prologue must have computed the condition."""
        self.forks[doubt].condition = self.prologue.and_(self.forks[doubt].condition, condition)

    def hide(self, builder: Builder, value: Value) -> Value:
        """For a rare path, whose arithmetic LLVM would otherwise move to the usual one, where it takes up registers."""
        match value:
            case Constant():
                return value
            case Instruction(op="zext" | "sext") | Instruction(op="add" | "mul", operands=[_, Constant()]):
                return builder.copy(value, [self.hide(builder, each) for each in value.operands])
        if value.type is pointer(DEVICE):
            return builder.cast("inttoptr", self.hide(builder, builder.cast("ptrtoint", value, I64)), value.type)
        return (
            self.call(builder, f"mtl_hide_{value.type.bits}", value.type, value) if value.type in (I32, I64) else value
        )

    def close(self) -> None:
        self.prologue.jump(self.function.blocks[0])
        self.function.blocks.insert(0, self.prologue.block)
