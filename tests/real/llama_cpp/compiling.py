"""Takes any of llama.cpp's kernels to machine code, with no knowledge of what it computes."""

import warnings
from contextlib import suppress

import numpy as np

import metalloid
from tests.real.dispatching import device

# By the ends of their names. Every flag is true, which switches most code on.
_NUMBERS = {
    **{"nsg": 4, "nwg": 32, "nxpsg": 8, "ns10": 128, "ns20": 128, "DV": 128, "NWG": 32, "nqptg": 8, "ncpsg": 64},
    **{"ne00": 2048, "ne02": 16, "ne12": 8, "ne13": 1, "ne20": 128, "ne30": 1, "r2": 2, "r3": 1, "K": 1},
    **{"unary_op": 103, "bin_op": 2, "bin_f": 2, "sum_rows_op": 11, "nh": 16, "n_hc": 4, "nc": 4, "bs": 32},
    **{"n_expert": 128, "top_k": 8, "gating": 0, "n_expert_used": 8, "tri_n": 64, "tri_k": 16},
}


def _value(constant):
    if constant.type == "bool":
        return True
    return next(number for ending, number in _NUMBERS.items() if constant.name.endswith(f"_{ending}"))


def constants_of(library):
    return {constant.index: _value(constant) for constant in library.constants}


def launch(library, name):
    """Compiles and loads a kernel, and starts one threadgroup on zeros, where it may well stray or never end."""
    kernel = library.kernel(name, constants_of(library), device=device())
    roles = [parameter.role for parameter in kernel.parameters]
    with warnings.catch_warnings(), suppress(metalloid.KernelTimeout):
        warnings.simplefilter("ignore", metalloid.FaultWarning)
        kernel(
            *(np.zeros(4096, np.uint8) for _ in range(roles.count("buffer"))),
            threadgroups=1,
            threadgroup=128,
            threadgroup_memory=[1024] * roles.count("threadgroup"),
            timeout=0.1,
        )
    return kernel
