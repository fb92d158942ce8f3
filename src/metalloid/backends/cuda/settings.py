"""What this back end asks of the shared passes."""

from dataclasses import replace

from metalloid.backends.cuda.variant import WARP
from metalloid.errors import Error
from metalloid.ir import ops
from metalloid.ir.program import Settings

NATIVE_FUNCTIONS = {
    ops.FAST_EXP2: "llvm.nvvm.ex2.approx.ftz",
    ops.FAST_LOG2: "mtl_log2",
    ops.FAST_RSQRT: "llvm.nvvm.rsqrt.approx.ftz.f",
    ops.FAST_SIN: "mtl_sin",
    ops.FAST_COS: "mtl_cos",
}
"""Those whose instruction, or routine of `support.ll`, is within the error that Metal allows its fast maths."""

_UNROLL_THRESHOLD = 2400
"""An array stays in registers only if all the loops over it are unrolled."""


def gpu_settings(settings: Settings) -> Settings:
    if settings.simd_width != WARP:
        raise Error(
            f"an NVIDIA GPU cannot behave as a target whose SIMD-groups are {settings.simd_width} wide: "
            "choose an Apple GPU as the target, or run on the device 'cpu'"
        )
    return replace(
        settings,
        unroll_threshold=_UNROLL_THRESHOLD,
        native_functions=tuple(NATIVE_FUNCTIONS),
        has_stage=True,
        negates_nans=False,
        shares_functions=False,
    )
