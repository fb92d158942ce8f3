import errno
import os
import shutil
import threading
import time
from pathlib import Path

import numpy as np
import pytest

import metalloid
from metalloid import cache

SCALE = """
    result = np.zeros(3, np.float32)
    metalloid.load(KERNELS).kernel("scale")([1, 2, 3], result, 2, grid=3)
    print(result.tolist())
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("METALLOID_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def never(*_):
    pytest.fail("built again")


def test_keys_keep_their_parts_apart():
    assert len({cache.key("ab", "c"), cache.key("a", "bc"), cache.key("abc"), cache.key("abc", "")}) == 4


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-1], lambda data: data[:-1] + b"?"])
@pytest.mark.parametrize("suffix", ["entry", "file"])
def test_damaged_entries_are_rebuilt(folder, damage, suffix):
    def fetch_both(value, write):
        return cache.fetch(cache.key("value"), value), cache.fetch_file(cache.key("file"), write).read_text()

    builders = lambda: [1, 2], lambda path: path.write_text("contents")
    assert fetch_both(*builders) == fetch_both(never, never) == ([1, 2], "contents")
    for path in folder.glob(f"*.{suffix}"):
        path.write_bytes(damage(path.read_bytes()))
    assert fetch_both(*builders) == fetch_both(never, never) == ([1, 2], "contents")


def test_the_folder_may_be_deleted_in_use(folder):
    cache.fetch(cache.key("value"), lambda: 1)
    shutil.rmtree(folder)
    assert cache.fetch_file(cache.key("file"), lambda path: path.write_text("x")).read_text() == "x"


def test_a_failed_build_leaves_nothing(folder):
    def build(path):
        path.write_text("half")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cache.fetch_file(cache.key("file"), build)
    assert not list(folder.iterdir())


def test_a_temporary_folder_stands_in_for_a_full_one(folder, monkeypatch, tmp_path):
    def write_unless_full(path, data):
        if path.parent in full:
            raise OSError(errno.ENOSPC, "No space left on device")
        path.write_bytes(data)

    full = [folder]
    monkeypatch.setattr(cache, "write_file", write_unless_full)
    monkeypatch.setattr(cache, "_temporary_directory", lambda: tmp_path / "spare")
    path = cache.fetch_file(cache.key("file"), lambda path: path.write_text("x"))
    assert (path.parent, path.read_text()) == (tmp_path / "spare", "x")
    assert cache.fetch_file(cache.key("file"), never) == path
    full.append(path.parent)
    assert cache.fetch(cache.key("value"), lambda: 1) == 1
    with pytest.raises(metalloid.Error, match=r"No space left.*make room"):
        cache.fetch_file(cache.key("other"), lambda path: path.write_text("x"))


def test_threads_share_one_build(folder):
    builds = []

    def build():
        builds.append(1)
        time.sleep(0.05)
        return "done"

    threads = [threading.Thread(target=cache.fetch, args=(cache.key("slow"), build)) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert builds == [1]


def test_the_least_recently_used_entries_go_first(folder, monkeypatch):
    keys = [cache.key(str(number)) for number in range(4)]
    for age, key in enumerate(keys[:3]):
        cache.store(key, bytes(1000))
        os.utime(folder / f"{key}.entry", (age, age))
    (folder / "notes.txt").write_bytes(bytes(9000))
    os.utime(folder / "notes.txt", (0, 0))
    cache.lookup(keys[0])
    monkeypatch.setattr(cache, "SIZE_LIMIT", 2500)
    monkeypatch.setattr(cache, "_TRIM_INTERVAL_SECONDS", 0)
    cache.store(keys[3], bytes(1000))
    assert [cache.lookup(key) is not None for key in keys] == [True, False, False, True]
    assert (folder / "notes.txt").exists()


def test_a_changed_header_changes_every_key(tmp_path, run_python):
    shutil.copytree(Path(metalloid.__file__).parent, tmp_path / "metalloid")
    program = "from metalloid import cache; print(cache.key('same'), cache.compiler_identity())"
    before = run_python(program)
    assert run_python(program) == before
    with (tmp_path / "metalloid" / "include" / "metal_stdlib").open("a") as header:
        header.write("\n")
    assert set(run_python(program).split()).isdisjoint(before.split())
    assert before.split()[1] == cache.compiler_identity()  # It does not depend on where the package is.


def test_racing_processes_fill_a_cache_whose_home_cannot_be_written(tmp_path, start_python):
    (tmp_path / "home").write_text("a file, in which not even root can make a folder")
    (tmp_path / "tmp").mkdir()
    environment = {"HOME": str(tmp_path / "home"), "TMPDIR": str(tmp_path / "tmp")}
    processes = [start_python(SCALE, METALLOID_CACHE_DIR="", XDG_CACHE_HOME="", **environment) for _ in range(2)]
    assert [process.communicate(timeout=300) for process in processes] == [("[2.0, 4.0, 6.0]\n", "")] * 2
    assert list((tmp_path / "tmp").glob("metalloid-cache-*/*.entry"))


def test_a_warm_run_starts_no_process_and_imports_no_compiler_or_checker(run_python):
    run_python(SCALE)
    watch = """
    started = []
    sys.addaudithook(lambda event, _: event in ("subprocess.Popen", "os.posix_spawn") and started.append(event))"""
    report = """
    heavy = "llvmlite", "metalloid.passes", "metalloid.frontend", "metalloid.check", "metalloid.profile"
    print(started, [name for name in sys.modules if name.startswith(heavy)])"""
    assert run_python(watch + SCALE + report) == "[2.0, 4.0, 6.0]\n[] []"


def test_includes_that_change_appear_or_vanish(tmp_path):
    early, late = tmp_path / "early", tmp_path / "late"
    early.mkdir(), late.mkdir()
    path = tmp_path / "main.metal"
    path.write_text('#include "name.h"\n#if __has_include("extra.h")\nkernel void extra() {}\n#endif\n')

    def names():
        return metalloid.load(path, include_dirs=[early, late]).names

    (late / "name.h").write_text("kernel void a() {}")
    assert names() == ["a"]
    (late / "name.h").write_text("kernel void b() {}")
    assert names() == ["b"]
    (early / "name.h").write_text("kernel void c() {}")
    assert names() == ["c"]
    (tmp_path / "name.h").write_text("kernel void d() {}")
    assert names() == ["d"]
    (tmp_path / "name.h").unlink()
    assert names() == ["c"]
    (late / "extra.h").touch()
    assert names() == ["c", "extra"]


@pytest.mark.parametrize("directive", ["include", "import"])
def test_an_include_that_a_macro_names_can_be_shadowed(tmp_path, directive):
    (tmp_path / "late").mkdir()
    (tmp_path / "main.metal").write_text(f"#{directive} HEADER\n")
    for folder, name in (tmp_path / "late", "a"), (tmp_path, "b"):
        (folder / "name.h").write_text(f"kernel void {name}() {{}}")
        options = {"include_dirs": [tmp_path / "late"], "defines": {"HEADER": '"name.h"'}}
        assert metalloid.load(tmp_path / "main.metal", **options).names == [name]


def test_an_embedded_file_is_read_again(tmp_path):
    (tmp_path / "main.metal").write_text('kernel void k(device int* out) { *out =\n#embed "value"\n; }')
    out = np.zeros(1, np.int32)
    for value in 1, 2:
        (tmp_path / "value").write_bytes(bytes([value]))
        metalloid.load(tmp_path / "main.metal").kernel("k")(out, grid=1)
        assert out[0] == value


def test_copies_of_a_project_are_saved_with_their_own_includes(tmp_path, monkeypatch):
    for copy in "first", "second":
        (tmp_path / copy).mkdir()
        (tmp_path / copy / "name.h").write_text("kernel void k() {}")
        (tmp_path / copy / "main.metal").write_text('#include "name.h"')
    for copy in "first", "second", "first":
        monkeypatch.chdir(tmp_path / copy)
        metalloid.load("main.metal").save("saved.mtllib", kernels=[])
        assert metalloid.load("saved.mtllib").files == ["main.metal", "name.h"]


def test_a_library_keeps_the_includes_that_it_was_loaded_with(tmp_path):
    (tmp_path / "value.h").write_text("#define VALUE 1")
    (tmp_path / "main.metal").write_text('#include "value.h"\nkernel void k(device int* out) { *out = VALUE; }')
    metalloid.load(tmp_path / "main.metal")
    old = metalloid.load(tmp_path / "main.metal")
    (tmp_path / "value.h").write_text("#define VALUE 2")
    out = np.zeros(1, np.int32)
    for library, value in (old, 1), (metalloid.load(tmp_path / "main.metal"), 2):
        library.kernel("k")(out, grid=1)
        assert out[0] == value
