"""Line coverage, held to counts that follow from each kernel's text."""

import json
import re
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import metalloid

STATEMENTS = Path(__file__).with_name("statements.metal")
CLAMP = """\
#include "limit.h"
kernel void clamp_all(device int* x, uint i [[thread_position_in_grid]]) {
    if (x[i] > LIMIT)  // é
        x[i] = limited();
    else if (x[i] < -LIMIT)
        x[i] = -limited();
}
"""
LIMIT = "#pragma once\n#define LIMIT 5\ninline int limited() {\n    return LIMIT;\n}\n"
CLAMP_LINES = {"clamp.metal": {2: 8, 3: 8, 4: 2, 5: 6, 6: 0}, "limit.h": {3: 2, 4: 2}}


def lines_of(coverage):
    return {Path(file.path).name: file.lines for file in coverage.files}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("my project")
    (folder / "clamp.metal").write_bytes(CLAMP.replace("\n", "\r\n").encode("utf-8-sig"))
    (folder / "limit.h").write_text(LIMIT)
    return folder


@pytest.fixture(scope="module")
def clamp(project):
    return metalloid.load(project / "clamp.metal").kernel("clamp_all")


def test_every_kind_of_statement_is_counted_exactly():
    kernel = metalloid.load(STATEMENTS).kernel("everything")
    plain, covered = np.zeros((2, 40), np.int32)
    kernel(plain, grid=40)
    with metalloid.covering(STATEMENTS) as coverage:
        kernel(covered, grid=40)
    (file,) = coverage.files
    stated = {at: re.search(r"// => (\d+)$", line) for at, line in enumerate(STATEMENTS.read_text().split("\n"), 1)}
    expected = {at: int(match[1]) for at, match in stated.items() if match}
    calls = sum(i % 3 + (i == 39) + 1 for i in range(40))
    assert calls == 80 and coverage.notes == []
    assert file.lines == expected
    assert file.kernels == {"everything": 1, "idle": 0, "empty": 0, "typed_float": 0, "typed_half": 0}
    assert {name: count for (name, _), count in file.functions.items() if count} == {
        **{"square": 40, "Box": 40, "operator": 40, "halve": 80, "depth": 80, "everything": 40}
    }
    assert "never dispatched from" in str(coverage) and "idle, empty, typed_float, typed_half" in str(coverage)
    assert (covered == plain).all()


@pytest.mark.parametrize("way", ["__call__", "check", "profile"])
def test_a_dispatch_runs_once_however_it_is_made(project, clamp, way):
    x = np.arange(8, dtype=np.int32)
    with metalloid.covering(project) as coverage:
        getattr(clamp, way)(x, grid=8)
    assert x.tolist() == [0, 1, 2, 3, 4, 5, 5, 5]
    assert lines_of(coverage) == CLAMP_LINES
    assert (coverage.dispatches, coverage.files[0].missed, coverage.percent) == (1, [6], pytest.approx(600 / 7))


def test_a_string_is_traced_to_the_files_that_were_joined_to_make_it(project):
    joined = "// made by a host\n" + CLAMP.replace('#include "limit.h"', LIMIT.replace("#pragma once", ""))
    with metalloid.covering(project) as coverage:
        metalloid.compile(joined).kernel("clamp_all")(np.arange(8, dtype=np.int32), grid=8)
    assert lines_of(coverage) == CLAMP_LINES and coverage.notes == []


def test_a_saved_library_counts_for_its_sources(project, tmp_path):
    metalloid.load(project / "clamp.metal").save(tmp_path / "clamp.mtllib")
    with metalloid.covering(project) as coverage:
        metalloid.load(tmp_path / "clamp.mtllib").kernel("clamp_all")(np.arange(8, dtype=np.int32), grid=8)
    assert lines_of(coverage) == CLAMP_LINES


def test_threads_and_child_processes_add_up(project, clamp):
    program = f"""
import metalloid, numpy
metalloid.load({str(project / "clamp.metal")!r}).kernel("clamp_all")(numpy.full(8, -9, "int32"), grid=8)"""
    with metalloid.covering(project) as coverage:
        thread = threading.Thread(target=lambda: clamp(np.arange(8, dtype=np.int32), grid=8))
        thread.start()
        thread.join()
        subprocess.run([sys.executable, "-c", program], check=True, timeout=120)
    assert lines_of(coverage)["clamp.metal"] == {2: 16, 3: 16, 4: 2, 5: 14, 6: 8}
    assert coverage.files[0].kernels == {"clamp_all": 2}


def test_files_that_no_dispatch_used_are_shown_and_strangers_are_named(tmp_path, clamp):
    (tmp_path / "include").mkdir()
    (tmp_path / "include" / "off.h").write_text("#define ON 0")
    unused = '#include "off.h"\nkernel void a(device int* x) {\n#if ON\n*x = 1;\n#endif\n*x = 2;\n}'
    (tmp_path / "unused.metal").write_text(unused)
    needy = '#include "gone.h"\n#define X \\\n {\n/* }\n*/ kernel void b(device T* x) {\n*x = 1; // }\n}'
    (tmp_path / "needy.metal").write_text(needy)
    (tmp_path / "body.metal").write_text("uint i = thread_position_in_grid.x;\n\nout[i] = 1;")
    (tmp_path / "broken.metal").write_text("kernel void c() {")
    (tmp_path / "env").mkdir()
    (tmp_path / "env" / "pyvenv.cfg").touch()
    shutil.copy(tmp_path / "unused.metal", tmp_path / "env" / "installed.metal")
    with metalloid.covering([tmp_path]) as coverage:
        clamp(np.arange(8, dtype=np.int32), grid=8)
    assert lines_of(coverage) == {"body.metal": {1: 0, 3: 0}, "needy.metal": {5: 0, 6: 0}, "unused.metal": {2: 0, 6: 0}}
    assert coverage.percent == 0
    assert coverage.notes == [
        "these kernels came from none of the files: clamp_all",
        "broken.metal was never used, and cannot be read: expected '}' to match this '{'",
    ]
    with pytest.raises(metalloid.Error, match="no such file or folder"), metalloid.covering(tmp_path / "gone"):
        pass


def test_aliases_still_alias_and_an_endless_loop_still_ends_under_the_checker(tmp_path):
    path = tmp_path / "wait.metal"
    path.write_text("""kernel void k(device int* a, const device int* b, constant uint& step) {
        a[1] = 7;
        if (b[0] == 7)
            a[0] += 1;
        for (uint i = 0; i != 3; i += step)
            a[2] = i;
        a[3] = 1;
    }""")
    x = np.zeros(4, np.int32)
    with metalloid.covering(path) as coverage:
        report = metalloid.load(path).kernel("k").check(x, x[1:], 0, grid=1)
    assert [finding.kind for finding in report.findings] == ["deadlock"] and x[0] == 1
    assert coverage.files[0].missed == [7]


@pytest.mark.parametrize(("name", "format"), [("metal.lcov", "to_lcov"), ("metal.xml", "to_cobertura")])
def test_diff_cover_reads_the_same_lines(project, clamp, monkeypatch, tmp_path, name, format):
    with metalloid.covering(project) as coverage:
        clamp(np.arange(8, dtype=np.int32), grid=8)
    monkeypatch.chdir(project)
    (tmp_path / name).write_text(getattr(coverage, format)())
    added = "".join(f"+{line}\n" for line in CLAMP.splitlines())
    header = "diff --git a/clamp.metal b/clamp.metal\n--- /dev/null\n+++ b/clamp.metal\n@@ -0,0 +1,7 @@\n"
    (tmp_path / "change.diff").write_text(header + added)
    subprocess.run(["git", "init", "-q"], check=True)
    options = "--diff-file", tmp_path / "change.diff", "--format", f"json:{tmp_path / 'read.json'}"
    reader = sys.executable, "-m", "diff_cover.diff_cover_tool", tmp_path / name, *options
    subprocess.run(reader, check=True, capture_output=True, timeout=120)
    read = json.loads((tmp_path / "read.json").read_text())["src_stats"]["clamp.metal"]
    assert (read["covered_lines"], read["violation_lines"]) == ([2, 3, 4, 5], [6])


def test_a_function_of_a_linked_source_is_counted(tmp_path):
    caller, callee = tmp_path / "caller.metal", tmp_path / "callee.metal"
    caller.write_text(
        "int f(int x);\nkernel void k(device int* x, uint i [[thread_position_in_grid]]) {\n    x[i] = f(x[i]);\n}\n"
    )
    callee.write_text("int f(int x) {\n    if (x > 2)\n        return 0;\n    return x * 2;\n}\n")
    kernel = metalloid.link([metalloid.load(caller), metalloid.load(callee)]).kernel("k")
    with metalloid.covering(tmp_path) as coverage:
        kernel(np.arange(4, dtype=np.int32), grid=4)
    assert lines_of(coverage) == {"caller.metal": {2: 4, 3: 4}, "callee.metal": {1: 4, 2: 4, 3: 1, 4: 3}}
    assert not coverage.notes
