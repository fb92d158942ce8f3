"""Lists a file's kernels, their parameters, what they need, and the layouts of their structs."""

import argparse
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

import metalloid
from metalloid.cli.common import Status, add_kernel_arguments, make_kernel, print_table, read_constants
from metalloid.cli.flags import add_compiler_arguments, load_library

_MOST_DESCRIBED = 16
"""Describing a kernel compiles it, so a larger library only gets a line for each."""
_APPLE_MAGICS = (b"MTLB", b"\xca\xfe\xba\xbe", b"\xcb\xfe\xba\xbe")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="a .metal file, a saved library, or Apple's .metallib")
    parser.add_argument("kernels", metavar="KERNEL", nargs="*", help="describe only these")
    add_kernel_arguments(parser)
    add_compiler_arguments(parser)


def execute(options: argparse.Namespace) -> Status:
    if _is_apples(Path(options.file)) and not options.kernels:
        _describe_metallib(options.file)
        return Status.CLEAN
    library = load_library(options.file, options)
    count = len(library.names)
    print(f"{options.file}: {count} kernel{'s' * (count != 1)}, {', '.join(library.stds)}")
    if library.constants and not options.kernels:
        print("\nfunction constants")
        print_table([(str(constant.index), constant.type, constant.name) for constant in library.constants])
    if not options.kernels and count > _MOST_DESCRIBED:
        print("\nkernels (name some after the file to see their parameters)")
        _list_kernels(library)
        return Status.CLEAN
    structs: dict[tuple[str, np.dtype[Any]], None] = {}
    for name in options.kernels or library.names:
        parameters = _describe_kernel(library, name, options)
        structs |= {(p.element_type, p.dtype.base): None for p in parameters if p.dtype.base.names}
    for name, dtype in structs:
        print(f"\nstruct {name}: {dtype.itemsize} bytes")
        print_table([("offset", "size", "field", "dtype"), *_field_rows(dtype, "", 0)])
    return Status.CLEAN


def _list_kernels(library: metalloid.Library) -> None:
    try:
        print_table([(name, *_summary(needs)) for name, needs in library.all_requirements().items()])
    except metalloid.LibraryError:
        print_table([(name,) for name in library.names])
    except metalloid.CompileError:  # The others may well run.
        print_table([(name,) for name in library.names])
        raise


def _describe_kernel(
    library: metalloid.Library, name: str, options: argparse.Namespace
) -> Sequence[metalloid.Parameter]:
    try:
        kernel = make_kernel(library, name, options)
    except (metalloid.LimitError, metalloid.DispatchError, metalloid.LibraryError) as error:
        parameters = library.parameters(name, read_constants(options))
        facts = [f"cannot run as it is: {error}"]
    else:
        parameters = kernel.parameters
        where = (options.target or metalloid.find_target().name) + f", as {kernel.std}" * (len(library.stds) > 1)
        facts = [
            f"on {where}: SIMD width {kernel.thread_execution_width}, "
            f"at most {kernel.max_total_threads_per_threadgroup} threads a threadgroup, "
            f"{kernel.static_threadgroup_memory_length} bytes of static threadgroup memory",
            str(kernel.occupancy()),
        ]
    print(f"\nkernel {name}")
    print_table([(f"{p.role}({p.index})", p.type, p.name, "written" * p.may_write) for p in parameters])
    print_table([(fact,) for fact in facts])
    with suppress(metalloid.LibraryError):  # What Apple's tools compiled has no source to tell them.
        print_table([(f"needs {label}", _reason(need)) for label, need in _labelled(library.requirements(name))])
    return parameters


def _labelled(needs: metalloid.Requirements) -> list[tuple[str, metalloid.Requirement]]:
    has_mac2 = needs.mac_family.value == "Mac2"
    return [
        (needs.std.value, needs.std),
        (f"macOS {needs.macos.value}", needs.macos),
        (f"iOS {needs.ios.value}", needs.ios),
        (f"GPU family {needs.family.value}" + " or Mac2" * has_mac2, needs.family),
        *[("Apple silicon", needs.mac_family)] * (not has_mac2),
    ]


def _reason(need: metalloid.Requirement) -> str:
    return f"for {need.feature} at {need.file}:{need.line}" if need.feature else ""


def _summary(needs: metalloid.Requirements) -> list[str]:
    labels = [label.removeprefix("GPU family ") for label, _ in _labelled(needs)[:4]]
    reasons = dict.fromkeys(_reason(need) for need in (needs.std, needs.ios, needs.family) if need.feature)
    return [*labels, ", ".join(reasons)]


def _is_apples(path: Path) -> bool:
    if not path.is_file():  # A pipe can be read only once.
        return False
    with path.open("rb") as file:
        return file.read(4) in _APPLE_MAGICS


def _describe_metallib(path: str) -> None:
    header = metalloid.read_metallib(path)
    count = len(header.functions)
    facts = [f"{count} function{'s' * (count != 1)}", header.std]
    facts.append(f"needs {header.system} {header.release}" if header.release else f"for {header.system}")
    print(f"{path}: {', '.join(filter(None, facts))}")
    print("Apple's tools compiled it. Name some kernels after the file to see their parameters.\n")
    listed = header.functions
    print_table([(each.kind, each.std, each.name if each.name.isprintable() else ascii(each.name)) for each in listed])


def _field_rows(dtype: np.dtype[Any], prefix: str, start: int) -> Iterator[tuple[str, ...]]:
    for name, (field, offset, *_) in (dtype.fields or {}).items():
        shape = "".join(f"[{extent}]" for extent in field.shape)
        yield (
            str(start + offset),
            str(field.itemsize),
            prefix + name,
            ("struct" if field.base.names else field.base.name) + shape,
        )
        yield from _field_rows(field.base, f"{prefix}{name}{'[0]' * len(field.shape)}.", start + offset)
