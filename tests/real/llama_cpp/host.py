"""Stands in for the host half of llama.cpp's Metal back end: finds its kernels, and dispatches them.

The operations beside this file choose kernels, constants and geometry as `ggml-metal-ops.cpp` and
`ggml-metal-device.cpp` do.
"""

import re
from functools import cache

import numpy as np

from tests.real.dispatching import ceiling, run
from tests.real.llama_cpp.releases import NEW, folder, library
from tests.real.llama_cpp.tensors import Tensor

SIMD_WIDTH = 32
MAX_THREADS = 1024
_C_TYPES = {"int": "int32", "float": "float32", "size_t": "uint64"}


@cache
def _shared_header(release):
    return re.sub("//.*", "", (folder(release) / "ggml-metal-impl.h").read_text())


def macro(name, release=NEW):
    return int(re.search(rf"#define {name} +(\d+)", _shared_header(release))[1])


def constants(family, values):
    """Function constants, given by their offsets from the first index of their family."""
    return {macro(f"FC_{family}") + offset: value for offset, value in values.items()}


@cache
def _struct_dtype(name, release):
    """C's layout, as the real host has it. It owes nothing to what our compiler makes of the struct."""
    body = re.search(rf"{{([^{{}}]*)}} ggml_metal_kargs_{name};", _shared_header(release))[1]
    fields = [
        (field, _C_TYPES.get(type, type.removesuffix("_t")), (int(length),) if length else ())
        for type, field, length in re.findall(r"(\w+) +(\w+)(?:\[(\d+)\])?;", body)
    ]
    return np.dtype(fields, align=True)


def arguments(name, destination, *sources, release=NEW, **fields):
    """The bytes of an argument struct. Extents and strides, such as `ne01` and `nb1`, come from the tensors."""
    struct = np.zeros((), _struct_dtype(name, release))
    for label, tensor in [("", destination), *enumerate(sources)]:
        for axis in range(4 if tensor else 0):
            for field, value in ((f"ne{label}{axis}", tensor.ne[axis]), (f"nb{label}{axis}", tensor.nb[axis])):
                if field in struct.dtype.names:
                    struct[field] = value
    for field, value in fields.items():
        struct[field] = value
    return struct.tobytes()


def dispatch(file, name, *buffers, groups, threads, memory=0, constants=None, release=NEW):
    run(
        library(file, release),
        f"kernel_{name}",
        *(buffer.data if isinstance(buffer, Tensor) else buffer for buffer in buffers),
        constants=constants,
        threadgroups=groups,
        threadgroup=threads,
        memory=memory if isinstance(memory, tuple) else (memory,),
    )


def dispatch_flat(file, name, *buffers, count, constants=None):
    """At least one thread for each of `count` elements."""
    dispatch(file, name, *buffers, groups=ceiling(count, 256), threads=256, constants=constants)


def alibi_fields(heads, max_bias):
    leading = 1 << (heads.bit_length() - 1)
    return {
        "max_bias": max_bias,
        "m0": 2 ** (-max_bias / leading),
        "m1": 2 ** (-max_bias / 2 / leading),
        "n_head_log2": leading,
    }
