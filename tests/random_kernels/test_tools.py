"""The oracle refuses ill-defined kernels, the comparison sees wrong ones, and the shrinker shrinks."""

import pytest

import metalloid
from tests.random_kernels import comparison, oracle, printer
from tests.random_kernels import syntax as s
from tests.random_kernels.arithmetic import Undefined
from tests.random_kernels.configurations import Configuration
from tests.random_kernels.generator import generate
from tests.random_kernels.safe import element, lift
from tests.random_kernels.shrinker import shrink

ID = s.Name(s.UINT, "id")
OUT = s.Name(s.Pointer(s.INT, "device"), "out")
TILE = s.Name(s.Pointer(s.INT, "threadgroup"), "tile")
ODD = s.Binary(s.UINT, "&", ID, lift(1))
BARRIER = s.Barrier(("threadgroup",))
FILL_TILE = s.Assign(element(TILE, ID), ID)


def kernel(*body: s.Statement) -> s.Program:
    return s.Program(
        s.Dispatch((6, 1, 1), (6, 1, 1), by_threadgroups=False),
        buffers=(s.Buffer(OUT.name, OUT.type, seed=0),),
        uniforms=(),
        positions=(s.Position(ID.name, ID.type, "thread_position_in_grid"),),
        tiles=(s.Tile(TILE.name, s.INT, 6, dynamic=False),),
        functions=(),
        body=body,
    )


def write(value: s.Expression) -> s.Assign:
    return s.Assign(element(OUT, ID), value)


def test_only_the_lanes_in_a_branch_are_active() -> None:
    total = write(s.Builtin(s.UINT, "simd_sum", (ID,)))
    program = kernel(s.If(ODD, (total,), (total,)))
    assert oracle.run(program, 32).buffers["out"] == [6, 9, 6, 9, 6, 9]


@pytest.mark.parametrize(
    ("reason", "body"),
    [
        ("data race", [s.Assign(element(OUT, 0), ID)]),
        ("data race", [FILL_TILE, write(element(TILE, 0))]),
        ("data race", [FILL_TILE, s.Barrier(("device",)), write(element(TILE, 0))]),
        ("uninitialised", [write(element(TILE, ID))]),
        ("outside its object", [FILL_TILE, BARRIER, write(element(TILE, 6))]),
        ("barrier is divergent", [s.If(ODD, (BARRIER,))]),
        ("quotient overflows", [write(s.Binary(s.INT, "/", lift(s.INT.low), lift(-1)))]),
        ("no address", [write(element(s.Cast(OUT.type, s.Const(s.ULONG, 1 << 40))))]),
        ("division by zero", [write(s.Binary(s.UINT, "/", ID, ODD))]),
        ("inactive lane", [s.If(ODD, (write(s.Builtin(s.UINT, "simd_shuffle", (ID, lift(0)))),))]),
        ("never end", [s.Loop("while", lift(1), ())]),
    ],
)
def test_oracle_refuses(reason: str, body: list[s.Statement]) -> None:
    with pytest.raises(Undefined, match=reason):
        oracle.run(kernel(*body), 32)


@pytest.mark.parametrize(
    ("changed", "kind"),
    [("out[id] = id + (id == 3);", "wrong values"), ("out[id] = id; out[6] = 0;", "FaultWarning")],
)
def test_comparison_sees_a_difference(changed: str, kind: str, monkeypatch: pytest.MonkeyPatch) -> None:
    program = kernel(write(ID))
    source = printer.source(program).replace("out[id] = id;", changed)
    monkeypatch.setattr(printer, "source", lambda _: source)
    [failure] = comparison.compare(program, [Configuration(32, 8, guards=True)])
    assert failure.kind.startswith(kind)


def test_modes_must_agree_where_the_oracle_cannot_say(monkeypatch: pytest.MonkeyPatch) -> None:
    logarithm = s.Builtin(s.REAL_FLOAT, "log2", (s.Cast(s.REAL_FLOAT, ID),))
    program, modes = kernel(write(logarithm)), [Configuration(32, None, True, mode) for mode in ("saved", "plain")]
    assert comparison.compare(program, modes) == []
    other = metalloid.compile(printer.source(program).replace("log2", "exp2"))
    monkeypatch.setattr(metalloid.Library, "save", lambda _, *given, save=other.save, **named: save(*given, **named))
    [failure] = comparison.compare(program, modes)
    assert (failure.kind, failure.reference) == ("modes disagree in out", modes[0])


def test_a_simd_group_function_orders_the_lanes() -> None:
    program = kernel(FILL_TILE, s.Evaluate(s.Builtin(s.UINT, "simd_sum", (ID,))), write(element(TILE, 5)))
    assert oracle.run(program, 32).buffers["out"] == [5] * 6


def test_shrinker_leaves_little_but_the_cause() -> None:
    def has_switch(program: s.Program) -> bool:
        return any(isinstance(item, s.Switch) for item in s.walk(program.body))

    program = next(filter(has_switch, (generate(seed).program for seed in range(100))))
    small = shrink(program, 32, has_switch)
    assert has_switch(small)
    assert sum(isinstance(item, s.Statement) for item in s.walk((small.functions, small.body))) <= 3
