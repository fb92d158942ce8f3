"""Your own swiftc, with the modules Metal and simd. The .metal files among its inputs become the default library."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("arguments", metavar="ARGUMENT", nargs=argparse.REMAINDER, help="the tool's own")


def execute(options: argparse.Namespace) -> int:
    from metalloid.native.swift.driver import run_swift, run_swiftc

    return (run_swiftc if options.command == "swiftc" else run_swift)(options.arguments)
