"""Builds a .metallib from a kernel in LLVM's text, for what no pinned package's library has."""

import hashlib
import struct

import llvmlite.binding as llvm

POSITION = '!"air.thread_position_in_grid", !"air.arg_type_name", !"{}", !"air.arg_name", !"at"'


def buffer(index, name, type, size, more=""):
    return (
        f'{more}!"air.buffer", !"air.location_index", i32 {index}, i32 1, !"air.read_write", !"air.arg_type_size", '
        f'i32 {size}, !"air.arg_type_align_size", i32 {size}, '
        f'!"air.arg_type_name", !"{type}", !"air.arg_name", !"{name}"'
    )


def resource(role, index, name, type):
    return (
        f'!"air.{role}", !"air.location_index", i32 {index}, i32 1, '
        f'!"air.arg_type_name", !"{type}", !"air.arg_name", !"{name}"'
    )


def metallib(text, *parameters, constants=()):
    """`text` defines @k. A constant is its name, the number of its type in MTLDataType, and its index."""

    def group(**tags):
        body = b"".join(name.encode() + struct.pack("<H", len(content)) + content for name, content in tags.items())
        return struct.pack("<I", len(body) + 8) + body + b"ENDT"

    described = ", ".join(f"!{{i32 {position}, {each}}}" for position, each in enumerate(parameters))
    text += f"\n!air.kernel = !{{!900}}\n!900 = !{{ptr @k, !{{}}, !{{{described}}}}}\n"
    code = llvm.parse_assembly(text, llvm.create_context()).as_bitcode()
    listed = b"".join(name.encode() + struct.pack("<xBH?", type, index, True) for name, type, index in constants)
    public = group(CNST=struct.pack("<H", len(constants)) + listed)
    entry = group(
        NAME=b"k\0",
        TYPE=b"\2",
        HASH=hashlib.sha256(code).digest(),
        MDSZ=struct.pack("<Q", len(code)),
        OFFT=bytes(24),
        VERS=struct.pack("<4H", 2, 6, 3, 1),
    )
    start = 92 + len(entry)
    sections = 88, len(entry), start, len(public), start, 0, start + len(public), len(code)
    header = struct.pack("<4s3H2B2H9Q", b"MTLB", 0x8001, 2, 7, 0, 0x81, 14, 0, start + len(public + code), *sections)
    return header + struct.pack("<I", 1) + entry + public + code
