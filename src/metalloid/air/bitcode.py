"""Turns Apple's bitcode into the text of today's LLVM, which has checked that it is well formed."""

import re

import llvmlite.binding as llvm

from metalloid.errors import LibraryError
from metalloid.passes.llvm import switched

# LLVM upgrades some of Apple's into calls that its own verifier refuses. We would ignore them all.
_LIFETIME_MARKERS = re.compile(r"^(?:  (?:tail )?call|declare) void @llvm\.lifetime\..*\n", re.MULTILINE)


def disassemble(bitcode: bytes) -> str:
    try:
        upgraded = _LIFETIME_MARKERS.sub("", _read(bitcode))
        module = llvm.parse_assembly(upgraded, llvm.create_context())
        module.verify()
        return str(module).partition("\n")[2]
    except (RuntimeError, UnicodeError) as error:
        raise LibraryError(" ".join(str(error).split())) from None


def _read(bitcode: bytes) -> str:
    """Upgrading debug information would run the verifier, and abort on those markers."""
    with switched("disable-auto-upgrade-debug-info", True, usual=False):
        return str(llvm.parse_bitcode(bitcode, llvm.create_context()))
