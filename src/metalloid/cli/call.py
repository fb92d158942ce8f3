"""One dispatch, as a command line describes it."""

import argparse
import sys
import warnings
from collections.abc import Container, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

import metalloid
from metalloid.cli.common import (
    Status,
    UsageError,
    add_capture_argument,
    add_kernel_arguments,
    captured,
    make_kernel,
    read_assignments,
    read_size,
)
from metalloid.cli.flags import add_compiler_arguments, load_library, read_settings
from metalloid.cli.values import FORMS, array_file, read_value
from metalloid.outputs import Output, identity

T = TypeVar("T")


def add_call_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="a .metal file, a saved library, or a capture")
    parser.add_argument("kernel", metavar="KERNEL", nargs="?", help="may be left out if the file has only one")
    extent = parser.add_mutually_exclusive_group()
    extent.add_argument("--grid", type=read_size, metavar="X[,Y[,Z]]", help="the number of threads")
    extent.add_argument("--threadgroups", type=read_size, metavar="X[,Y[,Z]]", help="the number of threadgroups")
    parser.add_argument("--threadgroup", type=read_size, metavar="X[,Y[,Z]]", help="the threads in a threadgroup")
    parser.add_argument("--arg", action="append", default=[], metavar="NAME=VALUE", help=f"an argument: {FORMS}")
    parser.add_argument(
        "--threadgroup-memory",
        action="append",
        default=[],
        metavar="[NAME=]BYTES",
        help="the length of a [[threadgroup(i)]] parameter",
    )
    parser.add_argument(
        "--save",
        action="append",
        default=[],
        metavar="NAME=FILE",
        help="write a buffer to a .npy file, or to any other as raw bytes, instead of printing it",
    )
    parser.add_argument("--timeout", type=float, metavar="SECONDS", help="stop a kernel that runs for longer")
    parser.add_argument("--seed", type=int, default=0, help="for random: values (default: %(default)s)")
    parser.add_argument("--max-call-stack-depth", type=int, metavar="N", help="how deep recursion may go")
    add_capture_argument(parser)
    add_kernel_arguments(parser)
    add_compiler_arguments(parser)


def claim_saves(options: argparse.Namespace) -> dict[str | int, Output]:
    names = read_assignments("--save", options.save)
    return {key: options.outputs.claim(name, f"--save {key}") for key, name in names.items()}


class Call:
    def __init__(self, options: argparse.Namespace, saves: Mapping[str | int, Output]) -> None:
        self._options = options
        self._kernel, recorded = _open_capture(options) if _is_capture(options.file) else (_compile(options), {})
        sizes = {key: getattr(options, key) for key in ("grid", "threadgroups", "threadgroup")}
        sizes["threadgroup_memory"] = _read_lengths(options.threadgroup_memory) or None
        if options.grid or options.threadgroups:
            recorded |= {"grid": None, "threadgroups": None}
        self._sizes = {key: value or recorded.get(key) for key, value in sizes.items()}
        if self._sizes["grid"] is None and self._sizes["threadgroups"] is None:
            raise UsageError("pass --grid, the number of threads, or --threadgroups with --threadgroup")
        texts = read_assignments("--arg", options.arg)
        _refuse_threadgroup_values(self._kernel.parameters, texts)
        parameters = [parameter for parameter in self._kernel.parameters if parameter.role != "threadgroup"]
        arguments = _by_parameter(parameters, "--arg", texts)
        self._bound = {
            each: held.get(each.name, held.get(each.index))
            for each in parameters
            if (held := recorded.get(f"{each.role}s"))
        }
        unknown = [each for each in parameters if each in arguments or each not in self._bound]
        self._bound |= _read_values(unknown, arguments, options.seed)
        self.values = {each: _array_of(self._bound[each]) for each in parameters}
        self.array_names: dict[str | int, str] = {each.name: each.name for each in parameters if each.role != "sampler"}
        self.array_names |= {each.index: each.name for each in parameters if each.role == "buffer"}
        self.saves = _by_parameter(parameters, "--save", saves)
        for parameter, output in self.saves.items():
            if not isinstance(self.values[parameter], np.ndarray):
                raise UsageError(f"--save {parameter.name}: it is not an array")
            if (source := array_file(arguments.get(parameter, ""), _is_npy(output))) and identity(source) == identity(
                output.path
            ):
                options.outputs.allow_update(output)

    def dispatch(self) -> Status:
        """Prints the faults that the guards have caught."""
        self._options.outputs.check()
        with warnings.catch_warnings(record=True) as caught, captured(self._options):
            warnings.simplefilter("always", metalloid.FaultWarning)
            self._launch()
        for warning in caught:
            print(f"warning: {warning.message}", file=sys.stderr)
        return Status.FAILED if any(each.category is metalloid.FaultWarning for each in caught) else Status.CLEAN

    def _launch(self) -> None:
        self._kernel(
            buffers=self._named("buffer"),
            textures=self._named("texture"),
            samplers=self._named("sampler"),
            timeout=self._options.timeout,
            **self._sizes,
        )

    def _named(self, role: str) -> dict[int, Any]:
        return {parameter.index: value for parameter, value in self._bound.items() if parameter.role == role}

    def save(self) -> None:
        for parameter, output in self.saves.items():
            array = self.values[parameter]
            with output.open() as file:
                if _is_npy(output):
                    np.save(file, array)
                else:
                    file.write(array.reshape(-1).view(np.uint8).data)


def _is_capture(file: str) -> bool:
    return file.lower().endswith(".mtldispatch")


def _compile(options: argparse.Namespace) -> metalloid.Kernel:
    library = load_library(options.file, options)
    name = options.kernel or _only_kernel(library, options.file)
    return make_kernel(library, name, options, max_call_stack_depth=options.max_call_stack_depth)


def _open_capture(options: argparse.Namespace) -> tuple[metalloid.Kernel, dict[str, Any]]:
    """With the keywords of its call."""
    capture = metalloid.load_capture(options.file)
    if options.kernel not in (None, capture.name):
        raise UsageError(f"{options.file} is a dispatch of {capture.name}, and not of {options.kernel}")
    if options.constant or options.max_call_stack_depth or any(read_settings(options).values()):
        raise UsageError(f"{options.file} has its own compiler flags and constants: leave those out")
    return capture.kernel(device=options.device, target=options.target), capture.arguments()


def _array_of(value: Any) -> Any:
    if isinstance(value, metalloid.Region):
        return value.array[: value.length // value.array.itemsize]
    return value.array if isinstance(value, metalloid.Texture) else value


def _is_npy(output: Output) -> bool:
    return output.path.suffix.lower() == ".npy"


def _only_kernel(library: metalloid.Library, path: str) -> str:
    if len(library.names) != 1:
        advice = f"name one of them, as `metalloid info` lists them: {', '.join(library.names[:8])}"
        raise UsageError(f"{path} has {len(library.names)} kernels" + f"; {advice}" * bool(library.names))
    return library.names[0]


def _refuse_threadgroup_values(parameters: Sequence[metalloid.Parameter], given: Container[str | int]) -> None:
    for name in (parameter.name for parameter in parameters if parameter.role == "threadgroup"):
        if name in given:
            raise UsageError(f"--arg {name}: it is threadgroup memory, so pass --threadgroup-memory {name}=BYTES")


def _by_parameter(
    parameters: Sequence[metalloid.Parameter], flag: str, given: Mapping[str | int, T]
) -> dict[metalloid.Parameter, T]:
    known: dict[str | int, metalloid.Parameter] = {parameter.name: parameter for parameter in parameters}
    known |= {parameter.index: parameter for parameter in parameters if parameter.role == "buffer"}
    values = {}
    for key, value in given.items():
        if key not in known:
            names = ", ".join(parameter.name for parameter in parameters) or "none"
            raise UsageError(f"{flag} {key}: the kernel has no such parameter; it has {names}")
        if known[key] in values:
            raise UsageError(f"{flag} {known[key].name} is given twice")
        values[known[key]] = value
    return values


def _read_values(
    parameters: Sequence[metalloid.Parameter], texts: Mapping[metalloid.Parameter, str], seed: int
) -> dict[metalloid.Parameter, Any]:
    if missing := [
        f"--arg {parameter.name}=... ({parameter.type})" for parameter in parameters if parameter not in texts
    ]:
        raise UsageError(f"missing {', '.join(missing)}\nA value is {FORMS}.")
    if seed < 0:
        raise UsageError("--seed must be 0 or more")
    return {parameter: read_value(texts[parameter], parameter, seed) for parameter in parameters}


def _read_lengths(items: list[str]) -> dict[str | int, int] | list[int]:
    try:
        if any("=" in item for item in items):
            return {key: int(text) for key, text in read_assignments("--threadgroup-memory", items).items()}
        return [int(text) for item in items for text in item.split(",")]
    except ValueError:
        raise UsageError(f"--threadgroup-memory takes whole numbers of bytes, not {' '.join(items)}") from None
