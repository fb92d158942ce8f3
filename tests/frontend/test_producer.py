"""A second front end needs only to make a Translation. This one has no source, and none of our headers."""

import numpy as np

import metalloid
from metalloid.driver.producer import Memo, Producer
from metalloid.frontend.versions import language_of
from metalloid.ir.signature import Builtin, Builtins, DataType, Parameter, Place, Signature, Translation

LLVM = """
define float @air.root(float %x) {
entry:
  %root = call float @llvm.sqrt.f32(float %x)
  ret float %root
}
define void @roots(ptr addrspace(1) %x) {
entry:
  %old = load float, ptr addrspace(1) %x, align 4, !dbg !0
  %new = call float @air.root(float %old), !dbg !0
  store float %new, ptr addrspace(1) %x, align 4, !dbg !0
  ret void
}
declare float @llvm.sqrt.f32(float)
!0 = !DILocation(line: 1, column: 1)
"""
PLACE = Place("roots.air", 1, 1)


class Written(Producer):
    key, path, names, constants, graphics = LLVM, PLACE.file, ("roots",), (), ()
    language = language_of(None)

    def translate(self, name, constants):
        x = Parameter("x", "buffer", 0, "device float*", DataType("float", "scalar", 4, 4, "float"), PLACE, "device")
        builtins = Builtins({"air.root": Builtin("function", "sqrt")})
        return Translation(LLVM, Signature(name, "roots", (x,), PLACE), {(1, 1): PLACE}, builtins=builtins)

    def _read_lines(self, file):
        return ["x[0] = sqrt(x[0])"]


def test_its_kernels_run_and_are_checked_and_profiled():
    kernel = metalloid.Library([Written(Memo())], PLACE.file).kernel("roots")
    kernel(x := np.float32([9]), grid=1)
    assert x[0] == 3
    assert kernel.profile(x, grid=1).counters["float_ops"] == 1
    (finding,) = kernel.check(np.float32([-1]), grid=1).findings
    assert "sqrt" in finding.message and "roots.air:1" in str(finding)
