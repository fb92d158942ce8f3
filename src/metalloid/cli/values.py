"""Makes a kernel's arguments from the text of `--arg`."""

import json
import math
import re
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

import metalloid
from metalloid.cli.bfloats import Field, bfloat_fields, to_bits
from metalloid.cli.common import UsageError, read_literal
from metalloid.outputs import read_path

FORMS = "a number, JSON, FILE.json, FILE.npy, @FILE, or zeros:, ones:, range:, random: or empty: with a shape"

_GENERATED = re.compile(r"(zeros|ones|range|random|empty):([^:]*)(?::(.*))?")
_METAL_DTYPES = {
    "char": "int8", "uchar": "uint8", "short": "int16", "ushort": "uint16", "int": "int32", "uint": "uint32",
    "long": "int64", "ulong": "uint64", "half": "float16", "float": "float32",
}  # fmt: skip
_RANDOM_INTEGERS = 100


def read_value(text: str, parameter: metalloid.Parameter, seed: int) -> Any:
    subject = f"--arg {parameter.name}"
    try:
        if match := _GENERATED.fullmatch(text):
            # Each parameter has a stream of its own, so that the order of the options does not matter.
            return _generate(match[1], match[2], match[3], parameter, np.random.default_rng([seed, parameter.index]))
        if text.startswith("@"):
            return _read_raw(read_path(text[1:]), parameter)
        if text.lower().endswith(".npy"):
            return _read_npy(read_path(text))
        if text.lower().endswith(".json"):
            return _packed(json.loads(read_path(text).read_bytes()), parameter)
    except OSError as error:
        raise UsageError(f"{subject}: cannot read {text.removeprefix('@')}: {error.strerror}") from None
    except json.JSONDecodeError as error:
        raise UsageError(f"{subject}: {text} is not valid JSON: {error}") from None
    except (ValueError, MemoryError, OverflowError, RecursionError) as error:
        raise UsageError(f"{subject}={text}: {str(error) or 'out of memory'}") from None
    if not re.match(r"\s*([-+.0-9\[{]|(true|false|null|nan|inf)\b)", text, re.IGNORECASE):
        raise UsageError(f"{subject}: {text!r:.80} is not understood: a value is {FORMS}")
    return _packed(read_literal(text, subject), parameter)


def read_array(name: str, subject: str) -> NDArray[Any]:
    try:
        return _read_npy(read_path(name))
    except OSError as error:
        raise UsageError(f"{subject}: cannot read {name}: {error.strerror}") from None
    except (ValueError, MemoryError, OverflowError, RecursionError) as error:
        raise UsageError(f"{subject}: {name} is not an array in NumPy's format: {error}") from None


def array_file(text: str, is_npy: bool) -> Path | None:
    """The file that a value comes from, if it is of that format: NumPy's, or else raw bytes."""
    if text.startswith("@"):
        return None if is_npy else read_path(text[1:])
    return read_path(text) if is_npy and text.lower().endswith(".npy") else None


def _packed(value: Any, parameter: metalloid.Parameter) -> Any:
    if parameter.role == "sampler":
        try:
            return metalloid.Sampler(**value)
        except TypeError:
            raise UsageError(
                f"--arg {parameter.name}: a sampler is JSON with the options of metalloid.Sampler, as in "
                '{"filter": "linear"}'
            ) from None
    if parameter.role == "texture" and value is not None:
        raise UsageError(f"--arg {parameter.name}: a texture is an array, as in zeros:480x640x4 or FILE.npy")
    return parameter.pack(value) if parameter.may_write and value is not None else value


def _read_raw(path: Path, parameter: metalloid.Parameter) -> NDArray[Any]:
    data = np.frombuffer(bytearray(path.read_bytes()), np.uint8)
    if path.suffix.lower() == ".npy" and data[:6].tobytes() == np.lib.format.MAGIC_PREFIX:
        raise ValueError("the kernel would take NumPy's header for data: leave out the @")
    whole = parameter.dtype.itemsize and data.size % parameter.dtype.itemsize == 0
    return np.frombuffer(data, parameter.dtype) if whole and data.size else data


def _read_npy(path: Path) -> NDArray[Any]:
    with path.open("rb") as file:
        try:
            array = np.lib.format.read_array(file, allow_pickle=False)
        except (SyntaxError, TokenError, TypeError):  # NumPy reads the header as Python.
            raise ValueError("the file's header is damaged") from None
        if file.read(1):
            raise ValueError("the file is longer than its array: it holds several, or was copied as text")
    # Whatever its order in the file, the kernel sees the array as it prints.
    return np.asarray(array, array.dtype.newbyteorder("="), order="C")


def _generate(
    kind: str, shape_text: str, dtype_name: str | None, parameter: metalloid.Parameter, random: np.random.Generator
) -> NDArray[Any]:
    if not re.fullmatch(r"[0-9]+([x,][0-9]+)*", shape_text):
        raise ValueError(f"the shape must be whole numbers, as in {kind}:64 or {kind}:8x8")
    shape = tuple(map(int, re.split("[x,]", shape_text)))
    bfloat = dtype_name in ("bfloat", "bfloat16")
    bfloats: set[Field] = bfloat_fields(parameter) if dtype_name is None else {()} if bfloat else set()
    if dtype_name is None and (texel := re.search(r"(?:texture|depth)\w+<(\w+)", parameter.type)):
        dtype_name = texel[1]
    dtype = parameter.dtype if dtype_name is None else np.dtype(np.uint16) if bfloat else _read_dtype(dtype_name)
    if kind == "empty":
        return metalloid.empty(shape, dtype)
    array = np.zeros(shape, dtype)
    return array if kind == "zeros" else _fill(array, kind, random, bfloats)


def _read_dtype(name: str) -> np.dtype[Any]:
    name = _METAL_DTYPES.get(name, name)
    if name not in np.sctypeDict or np.dtype(name).kind not in "biufc":
        raise ValueError(f"{name!r} is not a type of numbers, such as float16 or uint")
    return np.dtype(name)


def _fill(
    array: NDArray[Any], kind: str, random: np.random.Generator, bfloats: set[Field], field: Field = ()
) -> NDArray[Any]:
    if array.dtype.names is not None:
        for name in array.dtype.names:
            _fill(array[name], kind, random, bfloats, (*field, name))
    elif field in bfloats and array.dtype == np.uint16:
        array[...] = to_bits(_fill(np.zeros(array.shape, np.float32), kind, random, set()))
    elif kind == "ones":
        array[...] = 1
    elif kind == "range":
        with np.errstate(over="ignore"):
            array[...] = np.arange(math.prod(array.shape)).reshape(array.shape)
    elif array.dtype.kind in "fc":
        array[...] = random.random(array.shape, np.float32)
    else:
        array[...] = random.integers(2 if array.dtype.kind == "b" else _RANDOM_INTEGERS, size=array.shape)
    return array
