"""Runs Clang and LLD, which the `ziglang` wheel provides."""

import importlib.util
import subprocess
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from metalloid.errors import Error


@cache
def zig_path() -> Path:
    spec = importlib.util.find_spec("ziglang")
    if spec is None or spec.origin is None:
        raise Error("the ziglang package is missing: install it with `pip install ziglang`")
    return Path(spec.origin).with_name("zig")


def run_tool(
    arguments: Sequence[str], stdin: bytes = b"", timeout: float | None = None
) -> subprocess.CompletedProcess[bytes]:
    """Runs `clang ...` or `ld.lld ...`, and kills it after `timeout` seconds or on an interrupt."""
    return subprocess.run([zig_path(), *arguments], input=stdin, capture_output=True, timeout=timeout, check=False)
