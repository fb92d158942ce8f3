"""Checks that sources compile, builds a library, or prints a kernel's code."""

import argparse
import sys

import metalloid
from metalloid.cli.common import (
    Status,
    UsageError,
    add_kernel_arguments,
    make_kernel,
    print_table,
    read_constants,
    read_size,
)
from metalloid.cli.flags import add_compiler_arguments, load_library

_USUAL_GPU = "sm_90"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", metavar="FILE", nargs="+", help="a .metal file, a library, or - for standard input")
    parser.add_argument("-o", "--output", metavar="LIB", help="save them all as one library, such as shaders.mtllib")
    parser.add_argument(
        "--emit",
        metavar="STAGE",
        help="print ir, asm, ptx or another stage; `stages` and `passes` list the choices, and `times` times each pass",
    )
    parser.add_argument("--mode", default="plain", help="with --emit: plain, checked, profiled, covered or traced")
    parser.add_argument(
        "--kernel",
        action="append",
        metavar="NAME",
        help="compile this kernel all the way (with --emit or -o, only this one)",
    )
    parser.add_argument("--threadgroup", type=read_size, metavar="X[,Y[,Z]]", help="the size to generate code for")
    parser.add_argument(
        "--machine", action="append", help="the processor to generate code for, such as avx512, aarch64 or sm_80"
    )
    add_kernel_arguments(parser)
    add_compiler_arguments(parser)


def execute(options: argparse.Namespace) -> Status:
    if options.output is not None and options.emit is not None:
        raise UsageError("-o saves a library, and --emit prints a stage: pass one of them")
    output = options.outputs.claim(options.output or "-", "-o")
    libraries = []
    for path in options.files:
        try:
            library = load_library(path, options)
            sys.stderr.writelines(f"{warning}\n" for warning in library.warnings)
            _compile(library, options)
            libraries.append(library)
        except metalloid.CompileError as error:
            print(error, file=sys.stderr)
    if len(libraries) < len(options.files):
        return Status.WRONG_CALL
    if options.output is not None:
        library, constants = metalloid.link(libraries), read_constants(options)
        library.check_links()
        with output.open() as file:
            library.save(file, options.kernel, constants, target=options.target, machines=options.machine)
    return Status.CLEAN


def _compile(library: metalloid.Library, options: argparse.Namespace) -> None:
    if options.output is not None or (options.emit is None and options.kernel is None):
        library.validate()
        return
    usual = _USUAL_GPU if options.emit == "ptx" and options.device in (None, "cpu") else None
    machine = options.machine[-1] if options.machine else usual
    every_pass = options.emit == "passes" or "/" in (options.emit or "")
    for name in options.kernel or library.names:
        kernel = make_kernel(library, name, options)
        stages = kernel.stages(
            threadgroup=options.threadgroup, machine=machine, mode=options.mode, every_pass=every_pass
        )
        if options.emit in ("stages", "passes"):
            print("\n".join(stages))
            return
        if options.emit == "times":
            times = (*stages.seconds.items(), ("all", sum(stages.seconds.values())))
            print_table([(name, "ms"), *((each, f"{seconds * 1000:.1f}") for each, seconds in times)])
        elif options.emit in stages:
            print(stages[options.emit].rstrip("\n"))
        elif options.emit is not None:
            raise UsageError(f"there is no stage {options.emit!r}: choose from {', '.join(stages)}")
