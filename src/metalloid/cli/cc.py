"""Clang for C, C++ and Objective-C, with Metal, Foundation and simd. It takes the flags of a Mac's."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("arguments", metavar="ARGUMENT", nargs=argparse.REMAINDER, help="Clang's own")


def execute(options: argparse.Namespace) -> int:
    from metalloid.native.driver import compile_and_link

    return compile_and_link(options.arguments, is_cxx=options.command == "c++")
