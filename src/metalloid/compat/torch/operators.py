"""Which of PyTorch's own operators get a kernel for "mps", and what each needs beyond running on the real device.

As on a Mac, the others are composed of these, so a project's override of one is reached through them.
"""

from enum import IntFlag


class Traits(IntFlag):
    """The same as in `native/operators.h`."""

    MIXES = 1
    """It takes tensors of any device."""
    INDEXES = 2
    """Its indices may be on the CPU."""
    WAITS = 4
    """It waits for the GPU, and so raises what kernels have reported."""
    ALLOCATES = 8
    WIDENS = 16
    """The CPU would round partial results to 16 bits, or refuse such floats. A Mac's GPU works in 32."""
    VIEWS = 32
    FLUSHES = 64
    """It takes denormal floats for zero."""


_NAMES = {
    Traits.MIXES: "is_set_to _ctc_loss.Tensor _ctc_loss_backward.Tensor",
    Traits.INDEXES: "index.Tensor index.Tensor_out _index_put_impl_",
    Traits.WAITS: "_local_scalar_dense",
    Traits.ALLOCATES: "empty.memory_format empty_strided",
    Traits.WIDENS: """
        _convolution convolution_backward col2im prod prod.dim_int cumsum cumprod addbmm index_add _cdist_forward
        avg_pool3d _adaptive_avg_pool3d grid_sampler_2d grid_sampler_3d avg_pool2d_backward embedding_dense_backward
        native_layer_norm_backward nll_loss_forward nll_loss2d_forward
    """,
    Traits.VIEWS: "as_strided view _reshape_alias unfold view_as_real view_as_complex",
    Traits.FLUSHES: " ".join(f"{name}.Tensor {name}_.Tensor {name}.out" for name in ("add", "sub", "mul", "div")),
}
_TRAITS = {f"aten::{name}": traits for traits, names in _NAMES.items() for name in names.split()}


def traits_of(name: bytes, has_cpu_kernel: bool) -> int:
    """-1 for an operator that stays composed of others."""
    return _TRAITS.get(name.decode(), 0 if has_cpu_kernel else -1)
