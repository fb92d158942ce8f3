"""Operators that need code which only a Mac's build of PyTorch has, composed of others."""

import math
import warnings
from typing import Any

import torch

from metalloid.compat.patches import Patches

_NAME = "scaled_dot_product_attention"


def patch_composites(patches: Patches) -> None:
    original = torch.library.get_kernel(f"aten::{_NAME}", "Meta")

    def attend(query: Any, key: Any, value: Any, mask: Any = None, *rest: Any, **options: Any) -> Any:
        """PyTorch's own asks a table of fused kernels, which in this build has no row for "mps"."""
        if query.device.type != "mps":
            return original.call_boxed(torch._C._dispatch_keys(query), query, key, value, mask, *rest, **options)
        if mask is not None and mask.dtype == torch.bool:
            mask = torch.zeros_like(mask, dtype=query.dtype).masked_fill(~mask, -math.inf)
        return torch.ops.aten._scaled_dot_product_attention_math(query, key, value, mask, *rest, **options)[0]

    library = torch.library.Library("aten", "IMPL")
    patches.callback(library._destroy)
    with warnings.catch_warnings(action="ignore"):  # of the override
        library.impl(_NAME, attend, "CompositeImplicitAutograd")
    library.impl("linear_backward", _linear_backward, "CompositeExplicitAutograd")


def _linear_backward(x: Any, gradient: Any, weight: Any, wanted: list[bool]) -> tuple[Any, ...]:
    """Autograd uses it once a project has a kernel of its own for `linear`."""
    rows = gradient.reshape(-1, gradient.shape[-1])
    return (
        gradient @ weight if wanted[0] else None,
        rows.T @ x.reshape(-1, x.shape[-1]) if wanted[1] else None,
        rows.sum(0) if wanted[2] else None,
    )
