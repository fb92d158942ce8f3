"""The IR's text, its verifier and its constant folding."""

import itertools
import struct

import llvmlite.binding as llvm
import numpy as np
import pytest

from metalloid.ir.builder import Builder
from metalloid.ir.cfg import Graph, Loops
from metalloid.ir.mangling import unmangled
from metalloid.ir.model import TRUE, Block, constant
from metalloid.ir.operations import Level
from metalloid.ir.parser import parse
from metalloid.ir.printer import format_module
from metalloid.ir.types import I1, I8, I32
from metalloid.ir.verify import MalformedIR, verify

TEXT = r"""
%Pair = type { i16, float }
@table = addrspace(4) constant [2 x %Pair] [%Pair { i16 -2, float 1.5 }, %Pair zeroinitializer]
@unused = internal global i32 0

define void @k(ptr addrspace(1) noundef %out, i32 %n) {
entry:
  br label %outer
outer:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  br label %inner
inner:
  %x = phi float [ 0x7FF8000020000000, %outer ], [ %y, %inner ]
  %y = fadd contract float %x, 0x3FB99999A0000000
  %again = fcmp olt float %y, 2.0
  br i1 %again, label %inner, label %latch
latch:
  %at = getelementptr inbounds [2 x %Pair], ptr addrspace(4) @table, i64 0, i32 %i, i32 1
  %z = load volatile float, ptr addrspace(4) %at, align 4
  store float %z, ptr addrspace(1) %out, align 4
  %next = add i32 %i, 1
  switch i32 %next, label %outer [
    i32 7, label %end
  ]
end:
  ret void
}
"""


def read(text=TEXT):
    return parse(text, "k", lambda line, column: None)


def test_what_is_printed_is_llvm_and_reads_back_the_same():
    text = format_module(read())
    llvm.parse_assembly(text).verify()
    again = str(llvm.parse_assembly(text))
    assert format_module(read(again)) == text
    assert "inbounds" not in text and "unused" not in text


def test_constants_keep_their_bits():
    module = read()
    assert module.globals[0].data == struct.pack("<h2xf8x", -2, 1.5)
    phi, total = module.kernel.blocks[2].instructions[:2]
    assert (phi.operands[0].bits, total.operands[1].bits) == (0x7FC00001, np.float32(0.1).view(np.uint32))


def test_a_large_table_leaves_the_named_constants_what_they_were():
    for number in range(100_000):
        constant(I32, number)
    assert constant(I1, 1) is TRUE


def test_loops_nest():
    _, outer, inner, latch, end = read().kernel.blocks
    first, second = Loops(Graph(outer)).all
    assert (first.blocks, first.exits) == ({outer, inner, latch}, [(latch, end)])
    assert (second.blocks, second.parent) == ({inner}, first)


def test_the_verifier_sees_a_use_before_its_definition():
    module = read()
    verify(module, Level.SOURCE)
    module.kernel.blocks[3].instructions[:2] = module.kernel.blocks[3].instructions[1::-1]
    with pytest.raises(MalformedIR, match="dominates"):
        verify(module, Level.SOURCE)


@pytest.mark.parametrize(
    ("op", "reference"),
    [("add", np.add), ("mul", np.multiply), ("srem", np.fmod), ("llvm.smin", np.minimum), ("xor", np.bitwise_xor)],
)
def test_folding_wraps_as_numpy_does(op, reference):
    builder = Builder(Block())
    for left, right in itertools.product([-128, -7, 0, 3, 127], [-128, -2, 1, 5, 127]):
        folded = builder.binary(op, constant(I8, left), right)
        assert folded.signed == reference(np.array([left], np.int8), np.array([right], np.int8))[0]
    assert not builder.block.instructions


@pytest.mark.parametrize(
    ("symbol", "name"),
    [("_Z4stepf", "step"), ("_ZL3sumii", "sum"), ("_ZN5metal7precise4tanhEf", "precise::tanh"), ("plain", "plain")],
)
def test_names_come_back_from_symbols(symbol, name):
    assert unmangled(symbol) == name
