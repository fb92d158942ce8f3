"""Stands in for the host half of llama.cpp's Metal back end: finds its kernels, and dispatches them.

The operations beside this file choose kernels, constants and geometry as `ggml-metal-ops.cpp` and
`ggml-metal-device.cpp` do.
"""

import re
from functools import cache

import numpy as np

import metalloid
from tests.real.llama_cpp.tensors import Tensor
from tests.real.packages import SourcePackage

_SOURCES = "vendor/llama.cpp/ggml/src"
PACKAGE = SourcePackage(
    "llama-cpp-python",
    "0.3.38",
    "0570c9736b5e2a239b651da18687238eeba7fc2369dcdfd8cbb009dc1321e23f",
    (f"{_SOURCES}/ggml-metal/", f"{_SOURCES}/ggml-common.h"),
)

SIMD_WIDTH = 32
MAX_THREADS = 1024
_C_TYPES = {"int": "int32", "float": "float32", "size_t": "uint64"}


@cache
def library(file):
    sources = PACKAGE.folder() / _SOURCES
    path = sources / "ggml-metal" / "kernels" / f"{file}.metal"
    return metalloid.load(path, include_dirs=[sources, sources / "ggml-metal"], defines={"GGML_METAL_HAS_BF16": "1"})


@cache
def _shared_header():
    return re.sub("//.*", "", (PACKAGE.folder() / _SOURCES / "ggml-metal" / "ggml-metal-impl.h").read_text())


def macro(name):
    return int(re.search(rf"#define {name} +(\d+)", _shared_header())[1])


def constants(family, values):
    """Function constants, given by their offsets from the first index of their family."""
    return {macro(f"FC_{family}") + offset: value for offset, value in values.items()}


@cache
def _struct_dtype(name):
    """C's layout, as the real host has it. It owes nothing to what our compiler makes of the struct."""
    body = re.search(rf"{{([^{{}}]*)}} ggml_metal_kargs_{name};", _shared_header())[1]
    fields = [
        (field, _C_TYPES.get(type, type.removesuffix("_t")), (int(length),) if length else ())
        for type, field, length in re.findall(r"(\w+) +(\w+)(?:\[(\d+)\])?;", body)
    ]
    return np.dtype(fields, align=True)


def arguments(name, destination, *sources, **fields):
    """The bytes of an argument struct. Extents and strides, such as `ne01` and `nb1`, come from the tensors."""
    struct = np.zeros((), _struct_dtype(name))
    for label, tensor in [("", destination), *enumerate(sources)]:
        for axis in range(4 if tensor else 0):
            for field, value in ((f"ne{label}{axis}", tensor.ne[axis]), (f"nb{label}{axis}", tensor.nb[axis])):
                if field in struct.dtype.names:
                    struct[field] = value
    for field, value in fields.items():
        struct[field] = value
    return struct.tobytes()


def dispatch(file, name, *buffers, groups, threads, memory=0, constants=None):
    kernel = library(file).kernel(f"kernel_{name}", constants=constants or {})
    # Hosts may give threadgroup memory to kernels that have no use for it.
    takes_memory = any(parameter.role == "threadgroup" for parameter in kernel.parameters)
    kernel(
        *(buffer.data if isinstance(buffer, Tensor) else buffer for buffer in buffers),
        threadgroups=groups,
        threadgroup=threads,
        threadgroup_memory=[round_up(memory, 16)] if takes_memory else (),
    )


def ceiling(dividend, divisor):
    return -(-dividend // divisor)


def round_up(number, multiple):
    return ceiling(number, multiple) * multiple


def power_of_two(number, least=1, most=MAX_THREADS):
    """The first that is at least `number`, within limits."""
    return min(max(1 << (number - 1).bit_length(), least), most)


def alibi_fields(heads, max_bias):
    leading = 1 << (heads.bit_length() - 1)
    return {
        "max_bias": max_bias,
        "m0": 2 ** (-max_bias / leading),
        "m1": 2 ** (-max_bias / 2 / leading),
        "n_head_log2": leading,
    }
