"""Every mutant of a library gives a result or a clear error."""

import io
import json
import random
import struct
import tracemalloc
import zlib
from collections import Counter
from itertools import chain

import formats
import pytest

import metalloid
from metalloid import cache
from tests.mutation.mutator import SIZES

GOOD = formats.VERSION_1.read_bytes()
APPLES = formats.metallib([(b"add", 2, (3, 1)), (b"shade", 1, (2, 4))])
ODD_VALUES = [
    None,
    True,
    -1,
    0,
    1 << 70,
    1.5,
    "",
    "\0",
    "\ud800",
    "../x",
    "metal9.9",
    [],
    [0, 0, 0],
    [1, 1 << 40, 9],
    {},
]


def mutate(data, rng):
    mutant, at = bytearray(data), rng.randrange(rng.choice([8, 100, len(data)]))
    match rng.randrange(5):
        case 0:
            mutant[at] ^= 1 << rng.randrange(8)
        case 1:
            del mutant[at:]
        case 2:
            mutant[at:at] = rng.randbytes(rng.randint(1, 9))
        case 3:
            del mutant[at : at + rng.randint(1, 9)]
        case 4:
            mutant[at : at + 4] = rng.choice([b"\xff\xff\xff\xff", b"\xff\xff\xff\x7f", b"\1\0\0\1"])
    return bytes(mutant)


def mutate_json(tree, rng):
    """Replaces or removes one value."""
    while True:
        key = rng.choice(list(tree) if isinstance(tree, dict) else range(len(tree)))
        if not (isinstance(tree[key], dict | list) and tree[key] and rng.random() < 0.85):
            break
        tree = tree[key]
    if rng.random() < 0.2:
        del tree[key]
    else:
        tree[key] = rng.choice(ODD_VALUES)


@SIZES
def test_any_change_of_the_bytes_is_noticed(scale, tmp_path):
    rng, path = random.Random(1), tmp_path / "mutant.mtllib"
    changed = (mutate(GOOD, rng) for _ in range(1000 * scale))
    for mutant in chain([b"", GOOD + b"\0", GOOD[:-1]], filter(GOOD.__ne__, changed)):
        path.write_bytes(mutant)
        with pytest.raises(metalloid.LibraryError, match=r"mutant.mtllib (is truncated|is damaged|has version)"):
            metalloid.load(path)


def test_a_newer_file_says_so():
    with pytest.raises(metalloid.LibraryError, match=r"version 3 of the format.*upgrade metalloid"):
        metalloid.compile(formats.join(*formats.split(GOOD), version=3))


def test_keys_that_a_later_release_adds_are_ignored():
    manifest, sections = formats.split(GOOD)
    manifest["more"] = manifest["modules"][0]["more"] = manifest["modules"][0]["kernels"][0]["more"] = [1]
    assert metalloid.compile(formats.join(manifest, sections)).names == ["scale", "version"]


@SIZES
def test_nonsense_under_a_right_checksum(scale):
    rng, outcomes = random.Random(2), Counter()
    for _ in range(1000 * scale):
        manifest, sections = formats.split(GOOD)
        kernel = manifest["modules"][1]["kernels"][0]
        if rng.random() < 0.4:
            reflection = json.loads(formats.section(sections, kernel["reflection"]))
            mutate_json(reflection, rng)
            sections, kernel["reflection"] = formats.append(sections, json.dumps(reflection).encode())
        else:
            mutate_json(manifest, rng)
        try:
            library = metalloid.compile(formats.join(manifest, sections))
            library.save(saved := io.BytesIO(), kernels=())  # It reads every section.
            assert metalloid.compile(saved.getvalue()).names == library.names
            outcomes["loaded"] += 1
        except metalloid.LibraryError:
            outcomes["refused"] += 1
    assert min(outcomes["loaded"], outcomes["refused"]) > 100


@pytest.mark.parametrize("record", [{"os:system": ["exit"]}, {"ir.program:dataclass": [1]}, {"ir.signature:Home": []}])
def test_saved_code_can_name_only_plain_records(record):
    manifest, sections = formats.split(GOOD)
    manifest["compiler"], kernel = cache.compiler_identity(), manifest["modules"][0]["kernels"][0]
    sections, reference = formats.append(sections, json.dumps(record).encode())
    kernel["code"] = {"label": reference}
    with pytest.raises(metalloid.LibraryError, match="not a valid library"):
        metalloid.compile(formats.join(manifest, sections)).save(io.BytesIO(), kernels=())


def test_nothing_expands_past_its_limit():
    manifest, sections = formats.split(GOOD)
    spaces = b" " * (65 << 20)
    large, stored = formats.join(spaces, b""), zlib.compress(spaces, 1)
    deep = formats.join(b"[" * 100_000, b"")
    tracemalloc.start()
    for data in large, deep:
        with pytest.raises(metalloid.LibraryError, match="not a valid library"):
            metalloid.compile(data)
    for claimed in 10, len(spaces):
        manifest["modules"][1]["source"] = [len(sections), len(stored), claimed]
        with pytest.raises(metalloid.LibraryError, match="large"):
            metalloid.compile(formats.join(manifest, sections + stored), saved_code=False).kernel("scale")
    manifest["modules"][0]["files"] = {f"/{number}": [len(sections), len(stored), 60 << 20] for number in range(5)}
    with pytest.raises(metalloid.LibraryError, match="too large"):
        metalloid.compile(formats.join(manifest, sections + stored)).validate()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 48 << 20


def test_apples_header_is_read_even_with_no_code(tmp_path):
    path = tmp_path / "default.metallib"
    functions = (
        metalloid.MetallibFunction("add", "kernel", "metal3.1"),
        metalloid.MetallibFunction("shade", "fragment", "metal2.4"),
    )
    universal = struct.pack(">7I", 0xCAFEBABE, 1, 0, 0, 28, len(APPLES), 0) + APPLES
    for data in APPLES, universal:
        path.write_bytes(data)
        assert metalloid.read_metallib(path) == metalloid.Metallib(functions, "metal3.1", "macOS", "14.2")
        with pytest.raises(metalloid.LibraryError, match="it has no code for 'add'"):
            metalloid.load(path)
    path.write_bytes(formats.metallib([(b"old", 2, (2, 1))], system=0, release=(0, 0)))
    assert metalloid.read_metallib(path).release == "10.14"


@SIZES
def test_mutants_of_apples_format(scale, tmp_path):
    rng, outcomes, path = random.Random(3), Counter(), tmp_path / "mutant.metallib"
    for _ in range(1000 * scale):
        path.write_bytes(mutate(APPLES, rng))
        try:
            assert len(metalloid.read_metallib(path).functions) <= 2
            outcomes["read"] += 1
        except metalloid.LibraryError as error:
            assert "mutant.metallib" in str(error)
            outcomes["refused"] += 1
    assert min(outcomes["read"], outcomes["refused"]) > 100
