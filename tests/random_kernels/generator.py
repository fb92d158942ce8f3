"""Makes a whole kernel from a seed: its buffers, its helper functions and its body."""

from math import gcd
from typing import NamedTuple

from tests.random_kernels import syntax as s
from tests.random_kernels.addresses import Addresses
from tests.random_kernels.atomics import Atomics
from tests.random_kernels.edges import Edges
from tests.random_kernels.expressions import VECTORS, Helper
from tests.random_kernels.outlining import Outlining
from tests.random_kernels.safe import element, moved, test
from tests.random_kernels.scope import Output, Scope, Variable
from tests.random_kernels.setting import SCALARS
from tests.random_kernels.sharing import Sharing
from tests.random_kernels.simd_matrices import SimdMatrices
from tests.random_kernels.statements import DIGEST, address_of, declare
from tests.random_kernels.textures import Textures
from tests.random_kernels.transfers import Transfers
from tests.random_kernels.vectors import Vectors

_STATEMENTS = {"control": (6, 10), "memory": (2, 4), "matrices": (4, 8), "floats": (7, 11), "sharing": (2, 4)}
_ATOMIC_OPERATIONS = ("add", "add", "sub", "min", "max", "and", "or", "xor")


class Generated(NamedTuple):
    program: s.Program
    styles: set[str]
    """The patterns of addresses, bounds and loops that went into it."""


def generate(seed: int) -> Generated:
    generator = _Generator(seed)
    program = generator.program()
    present = {id(item) for item in s.walk((program.functions, program.body))}
    return Generated(program, {style for style, tree in generator.marks if id(tree) in present})


class _Generator(Transfers, SimdMatrices, Atomics, Vectors, Textures, Edges, Sharing, Addresses, Outlining):
    def program(self) -> s.Program:
        first, second = self.pick(*SCALARS), self.pick(*SCALARS)
        inputs = [
            self.buffer("in0", s.Pointer(first, "device", const=True)),
            self.buffer("in1", s.Pointer(first, "device", const=True)),
            self.buffer("in2", s.Pointer(self.pick(*SCALARS), "device", const=True)),
            self.buffer("in3", s.Pointer(self.pick(*SCALARS), "constant")),
        ]
        outputs = self.output("out0", second), self.output("out1", second), self.output("out2", self.pick(*SCALARS))
        self.result = self.buffer("result", s.Pointer(s.UINT, "device"))
        self.group_result = self.buffer("per_group", s.Pointer(self.pick(*SCALARS), "device"))
        self.counters = [self.buffer("counters", s.Pointer(s.Atomic(self.pick(s.INT, s.UINT)), "device"))]
        self.atomic_operations[self.counters[0]] = f"atomic_fetch_{self.pick(*_ATOMIC_OPERATIONS)}"
        sources = tuple(Variable(name, uniform=True) for name in inputs)
        scope = Scope(sources=sources, outputs=outputs, lanes=self.uses_lanes)
        focused = self.theme != "control"
        if self.chance(0.1 if focused else 0.45):
            scope = scope.but(tiles=self.make_tiles(scope))
        for _ in range(0 if focused else self.pick(0, 0, 1, 1, 2)):
            self.helpers.append(self.helper(scope))
            self.functions.append(self.helpers[-1].function)

        self.budget = self.small(*_STATEMENTS.get(self.theme, (4, 7))) - 2 * len(self.helpers) - bool(scope.tiles)
        scope = scope.plus(Variable(DIGEST, writable=True)).but(jumps=("return",))
        body = [declare(DIGEST, self.cast(s.UINT, self.id))]
        if self.theme == "matrices":
            declarations, scope = self.declare_matrices(scope.but(jumps=()))
            body += declarations
        elif self.theme in ("floats", "edges"):
            declarations, scope = self.declare_reals(scope)
            body += declarations
        elif self.chance(0.2):
            body += self.guarded_jump(scope)[0]
        body += self.block(scope, self.budget)
        body += self.results_of_matrices(scope)
        body += [statement for name in scope.reals for statement in self.keep(name)]
        if self.helpers and not s.callees_in(tuple(body)):
            statements, after = self.call_statement(scope)
            body += statements + self.digest_of(after.variables, after)
        for tile in scope.tiles:
            if tile in self.atomic_operations:
                total = s.Builtin(tile.type.element.element, "atomic_load", (moved(tile, self.lid),))
                body += [self.barrier, self.mix(total)]
        body.append(s.Assign(element(self.result, self.id), DIGEST))
        for statement in reversed(self.prologue):
            if not isinstance(statement, s.Declare) or statement.name in s.names_in(tuple(body)):
                body.insert(0, statement)
        parts = self.buffers, self.uniforms, self.positions, self.tiles, self.functions, body
        return s.without_unused(s.Program(self.dispatch, *map(tuple, parts), self.contraction))

    def output(self, name: str, type: s.Scalar) -> Output:
        op, pick, id, threads = self.op, self.pick, self.id, self.threads
        total = pick(self.total, threads)

        def permuted() -> s.Expression:
            pointer = s.Pointer(pick(s.UINT, s.INT, s.USHORT), "device", const=True)
            order = self.buffer(f"{name}_order", pointer, permutation=threads)
            return self.known(element(order, id), 0, threads - 1)

        def transposed() -> s.Expression:
            return self.flattened(self.gid[::-1], self.extent[::-1])

        factor = pick(*(factor for factor in (3, 5, 7, 11, 13) if gcd(factor, threads) == 1))
        divisor = pick(2, 4, 5, 16, self.few)
        options = {
            "constant offset": lambda: op("+", id, self.small(1, 20)),
            "uniform offset": lambda: op("+", id, self.edge),
            "uniform stride": lambda: op("*", id, self.few),
            "reversed": lambda: op("-", op("-", total, 1), id),
            "rotated": lambda: op("%", op("+", id, self.bound), total),
            "scattered": lambda: op("%", op("*", id, factor), total),
            "xor": lambda: op("^", id, pick(1, 3, 6, 16, 31)),
            "split": lambda: op("+", op("*", op("%", id, divisor), threads), op("/", id, divisor)),
            "by group": lambda: op("+", op("*", self.group, self.largest_group), self.lid),
            "transposed": transposed,
            "permuted": permuted,
        }
        owner = id if self.chance(0.3) else self.style("write", options)
        slots, neighbouring = pick(1, 1, 2, 3, 4), self.chance(0.6)
        plane = total if owner == id else self.span(owner)[1] + 1

        def index(slot: s.Expression) -> s.Expression:
            if slots == 1:
                return owner
            return op("+", op("*", owner, slots), slot) if neighbouring else op("+", op("*", slot, plane), owner)

        return Output(self.buffer(name, s.Pointer(type, "device")), slots, index, neighbouring and owner == id)

    def make_tiles(self, scope: Scope) -> tuple[s.Name, ...]:
        type = self.pick(*SCALARS)
        elements = {"tile0": type, "tile1": type, "tally": s.Atomic(self.pick(s.INT, s.UINT))}
        names = []
        for name, kind in elements.items():
            if name == "tile0" or self.chance(0.45 if name == "tile1" else 0.3):
                names.append(self.tile(name, kind, self.largest_group))
        if self.chance(0.2):
            scratch = self.buffer("scratch", s.Pointer(self.pick(*SCALARS), "device"))
            names.insert(0, s.Name(scratch.type, "share"))
            self.prologue.append(declare(names[0], moved(scratch, self.op("*", self.group, self.largest_group))))
            self.barrier = self.mark("write: exchanged through device memory", s.Barrier(("threadgroup", "device")))
        for name in names:
            place = element(name, self.lid)
            if isinstance(place.type, s.Atomic):
                self.atomic_operations[name] = f"atomic_fetch_{self.pick(*_ATOMIC_OPERATIONS)}"
                arguments = address_of(place, "threadgroup"), self.typed(place.type.element, scope, 0)
                self.prologue.append(s.Evaluate(s.Builtin(place.type.element, "atomic_store", arguments)))
            else:
                self.prologue.append(s.Assign(place, self.typed(place.type, scope, 1)))
        self.prologue.append(self.barrier)
        return tuple(names)

    def helper(self, kernel: Scope) -> Helper:
        pure, recursive = self.chance(0.35), self.chance(0.3)
        converged = not pure and bool(kernel.tiles) and not recursive and self.chance(0.7)
        name, result = f"helper{len(self.helpers)}", self.pick(s.UINT, s.UINT, *SCALARS)
        parameters, variables = [], [Variable(DIGEST, writable=True)]
        for _ in range(self.small(1, 2)):
            value = self.fresh("a", self.pick(*SCALARS, *VECTORS[:3], self.struct))
            parameters.append(s.Parameter(value.name, value.type))
            variables.append(Variable(value, writable=True))
        if not pure:
            type, reference = self.pick(*SCALARS), self.chance(0.5)
            value = self.fresh("a", type if reference else s.Pointer(type, "thread"))
            parameters.append(s.Parameter(value.name, value.type, reference))
            variables.append(Variable(value if reference else element(value), writable=True))
        scope = kernel.but(variables=tuple(variables), converged=converged, result=result, depth=2, loops=1)
        scope = scope.but(together=converged, jumps=("return",), uniform_jumps=("return",) * converged)
        scope = scope.but(tiles=(), outputs=()) if pure else scope

        self.budget = self.small(2, 3)
        start = declare(DIGEST, self.cast(s.UINT, self.leaf_of(variables[1].place, scope.but(variables=()))))
        body = [start, *(self.exchange(scope)[0] if converged else ()), *self.block(scope, self.budget)]
        if not pure:
            body.append(self.assign(variables[-1].place, scope))
        body += self.leave(scope)

        local = {item.name for item in s.walk(tuple(body)) if isinstance(item, s.Declare)}
        local |= {parameter.name for parameter in parameters}
        inherited = {item: None for item in s.walk(tuple(body)) if isinstance(item, s.Name) and item.name not in local}
        if recursive:
            levels = s.Name(s.INT, "levels")
            passed = [s.Name(parameter.type, parameter.name) for parameter in parameters]
            again = s.Call(result, name, (s.Binary(s.INT, "-", levels, s.Const(s.INT, 1)), *passed, *inherited))
            inner = self.fresh("r", result)
            recursion = s.If(test(">", levels, 0), (declare(inner, again), self.mix(inner)))
            body.insert(self.pick(1, len(body) - 1), recursion)
            parameters.insert(0, s.Parameter(levels.name, levels.type))
        parameters += [s.Parameter(item.name, item.type) for item in inherited]
        function = s.Function(name, result, tuple(parameters), tuple(body), noinline=self.chance(0.5))
        return Helper(function, tuple(inherited), pure, needs_lanes=kernel.lanes, needs_convergence=converged)
