import ctypes
import sys
from pathlib import Path

import pytest

from metalloid.backends.cpu.image import Image, compile_c, link
from metalloid.backends.cpu.machine import MACHINES, best_machine, host_machine
from metalloid.backends.cpu.pool import pool_code
from metalloid.errors import Error

ENTRY = '[[gnu::section(".text.entry")]] int mtl_entry(int i)'


def build(source):
    return link(compile_c(source.encode(), host_machine()), host_machine())


def test_an_image_holds_its_constants_and_nothing_unused():
    code = build(f"static const short table[] = {{3, 1, 4, 1, 5, 9}}; {ENTRY} {{ return table[i]; }}")
    image = Image(code)
    assert list(map(ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int)(image.address), range(6))) == [3, 1, 4, 1, 5, 9]
    assert len(code) < 100


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (f"int elsewhere(int); {ENTRY} {{ return elsewhere(i); }}", "undefined symbol: elsewhere"),
        (f"int total; {ENTRY} {{ return total += i; }}", "writable data"),
        (f"int total = 1; {ENTRY} {{ return total += i; }}", "writable data"),
        (f'const char *const words[] = {{"a", "b"}}; {ENTRY} {{ return *words[i]; }}', "absolute addresses"),
    ],
)
def test_what_needs_a_loader_is_refused(source, message):
    with pytest.raises(Error, match=message):
        build(source)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_an_image_is_read_only_and_goes_with_its_last_reference():
    def permissions(address):
        for line in Path("/proc/self/maps").read_text().splitlines():
            span, flags, *_ = line.split()
            if address in range(*(int(end, 16) for end in span.split("-"))):
                return flags

    image = Image(bytes(100))
    address = image.address
    assert permissions(address) == "r-xp"
    del image
    assert permissions(address) != "r-xp"


@pytest.mark.parametrize("name", ["x86-64-v2", "aarch64"])
def test_the_pool_builds_for(name):
    assert len(pool_code(MACHINES[name])) > 1000


@pytest.mark.parametrize(
    ("features", "name"),
    [
        ("SSE42 POPCNT AVX", "x86-64-v2"),
        ("SSE42 POPCNT AVX2 FMA3 F16C AVX512F", "avx2"),
        ("SSE42 POPCNT AVX2 FMA3 F16C AVX512F AVX512_SKX", "avx512"),
        ("NEON ASIMD", "aarch64"),
        ("NEON ASIMD FPHP ASIMDHP", "aarch64-fp16"),
    ],
)
def test_the_best_machine_is_chosen(features, name):
    assert best_machine(dict.fromkeys(features.split(), True)) == MACHINES[name]


def test_other_processors_are_refused():
    with pytest.raises(Error, match="need x86-64"):
        best_machine({"VSX": True, "SSE42": False})
