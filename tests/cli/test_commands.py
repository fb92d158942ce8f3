import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from metalloid.cli import main

KERNELS = str(Path(__file__).parents[1] / "runtime" / "kernels.metal")
SCALE = "run", KERNELS, "scale", "--grid", "4", "--arg", "result=zeros:4", "--arg", "factor=2"


@pytest.fixture
def call(capsys, tmp_path, monkeypatch):
    """Runs a command in an empty folder, and gives its status, output and errors."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        try:
            status = main(arguments)
        except SystemExit as exit:
            status = exit.code
        return status, *capsys.readouterr()

    return run


@pytest.mark.parametrize(
    ("source", "printed"),
    [
        ("range:4", "[0. 2. 4. 6.]"),
        ("ones:2x2:float", "[2. 2. 2. 2.]"),
        ("1,-2,0x10,1e1", "[ 2. -4. 32. 20.]"),
        ("[1, 2, 3, 4.5]", "[2. 4. 6. 9.]"),
        ("@raw bytes", "[2. 4. 6. 8.]"),
        ("swapped.npy", "[2. 4. 6. 8.]"),
        ("fortran.npy", "[2. 4. 6. 8.]"),
        ("windows.json", "[2. 4. 6. 8.]"),
    ],
)
def test_values(call, source, printed):
    values = np.float32([[1, 2], [3, 4]])
    values.tofile("raw bytes")
    Path("windows.json").write_text("[1, 2,\r\n 3, 4]\r\n", encoding="utf-8-sig")
    np.save("swapped.npy", values.astype(">f4"))
    np.save("fortran.npy", np.asfortranarray(values))
    assert call(*SCALE, "--arg", f"source={source}") == (0, f"result =\n{printed}\n", "")


def test_saving(call):
    saves = "--save", "source=in.npy", "--save", "1=out.bin"
    assert call(*SCALE, "--arg", "0=random:4", *saves) == (0, "", "")
    source = np.load("in.npy")
    assert source.dtype == np.float32 and len(set(source)) == 4
    assert_array_equal(np.fromfile("out.bin", np.float32), 2 * source)
    call(*SCALE, "--arg", "0=random:4", *saves)
    assert_array_equal(np.load("in.npy"), source)
    call(*SCALE, "--arg", "0=random:4", "--seed", "1", *saves)
    assert (np.load("in.npy") != source).all()
    assert sorted(path.name for path in Path().iterdir()) == ["in.npy", "out.bin"]


def test_structs_and_bfloat(call):
    arguments = "--arg", 'in={"first": 4, "counts": [1, 2]}', "--arg", "seen=zeros:10", "--arg", "out=random:2"
    assert call("run", KERNELS, "records", "--grid", "1", *arguments, "--save", "out=out.npy")[0] == 0
    assert np.load("out.npy")[1]["counts"].tolist() == [1, 2, 0]
    values = "ints=range:2", "bfloats=range:2", "pairs=range:2", "anything=range:2", "result=0,0,0,0"
    _, output, _ = call("run", KERNELS, "elements", "--grid=1", *(f"--arg={value}" for value in values))
    assert output == "result =\n[1. 1. 3. 1.]\n"


def test_constants_and_threadgroup_memory(call):
    constants = "--constant", "offset=5", "--constant", "4=true", "--constant", "weights=1,0.25"
    arguments = "--grid", "1", "--arg", "bias=100", "--arg", "result=0"
    assert call("run", KERNELS, "specialised", *constants, *arguments) == (0, "result =\n[105.25]\n", "")
    reverse = "run", KERNELS, "reverse", "--threadgroups", "1", "--threadgroup", "4", "--arg", "values=range:4"
    for lengths in ["16,16"], ["16", "16"], ["second=16", "1=16"]:
        options = [f"--threadgroup-memory={length}" for length in lengths]
        assert call(*reverse, *options) == (0, "values =\n[7. 5. 3. 1.]\n", "")


def test_textures_and_samplers(call):
    Path("k.metal").write_text("""
    #include <metal_stdlib>
    using namespace metal;
    kernel void k(texture2d<half> from, texture2d<float, access::write> to, sampler how, constant float& x) {
        to.write(float4(from.sample(how, float2(x, 0.5))), uint2(0));
    }""")
    values = "from=range:1x2", "to=zeros:1x1", 'how={"filter": "linear"}', "0=0.5"
    assert call("run", "k.metal", "--grid=1", *(f"--arg={value}" for value in values)) == (0, "to =\n[[0.5]]\n", "")


def test_a_failed_kernel_has_status_1(call):
    status, output, errors = call(*SCALE, "--arg", "source=ones:3")
    assert (status, output) == (1, "result =\n[2. 2. 2. 0.]\n")
    assert "kernels.metal:6:" in errors and "element 3 of 'source'" in errors
    status, _, errors = call("run", KERNELS, "endless", "--grid", "1", "--arg", "state=zeros:2", "--timeout", "0.05")
    assert status == 1 and "timeout" in errors


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "COMMAND"),
        (("run", "absent.metal", "k"), "cannot read absent.metal"),
        (("run", KERNELS, "scael"), "did you mean 'scale'"),
        (("run", KERNELS), "name one"),
        (("run", KERNELS, "scale"), "pass --grid"),
        (SCALE, "missing --arg source=... (const device float*)"),
        ((*SCALE, "--arg", "source"), "NAME=VALUE"),
        ((*SCALE, "--arg", "sauce=1"), "it has source, result, factor"),
        ((*SCALE, "--arg", "2=1"), "factor is given twice"),
        ((*SCALE, "--arg", "source=zeros"), "a value is"),
        ((*SCALE, "--arg", "source=zeros:-4"), "whole numbers"),
        ((*SCALE, "--arg", "source=zeros:4:floaty"), "not a type"),
        ((*SCALE, "--arg", "source=zeros:4:float64"), "holds float64"),
        ((*SCALE, "--arg", "source=zeros:99999999999x99999999999"), "--arg source"),
        ((*SCALE, "--arg", "source=[1,"), "not valid JSON"),
        ((*SCALE, "--arg", "source=absent.npy"), "cannot read absent.npy"),
        ((*SCALE, "--arg", "source=text.npy"), "--arg source=text.npy"),
        ((*SCALE, "--arg", "source=crlf.npy"), "copied as text"),
        ((*SCALE, "--arg", "source=1", "--save", "result=absent/out.npy"), "folder that exists"),
        ((*SCALE, "--arg", "source=1", "--threadgroup", "2048"), "allows 1024"),
        ((*SCALE, "--arg", "source=1", "--threadgroup", "2.5"), "whole numbers"),
        ((*SCALE, "--arg", "source=1", "--threadgroup-memory", "x"), "whole numbers"),
        ((*SCALE, "--arg", "source=1", "--device", "metal"), "no device 'metal'"),
        (("compile", KERNELS, "-std=metal9"), "metal9"),
        (("compile", KERNELS, "--kernel", "scale", "--emit", "asm", "--machine", "z80"), "aarch64"),
        (("compile", KERNELS, "--kernel", "scale", "--emit", "poem"), "asm"),
    ],
)
def test_a_wrong_call_has_status_2(call, arguments, message):
    Path("text.npy").write_text("1 2 3 4")
    np.save("crlf.npy", np.ones(4, np.float32))
    Path("crlf.npy").write_bytes(Path("crlf.npy").read_bytes().replace(b"\n", b"\r\n"))
    status, output, errors = call(*arguments)
    assert (status, output) == (2, "")
    assert message in errors


def test_compile_takes_the_flags_of_build_scripts(call, monkeypatch):
    Path("include").mkdir()
    Path("include/name.h").write_text("#if !ON || defined(OFF) || defined(__FAST_MATH__)\n#error\n#endif\n")
    Path("good.metal").write_text('#include "name.h"\nkernel void k(device TYPE* out) { *out = 1; }')
    flags = "-x metal -c -Iinclude -D TYPE=int -DON -DOFF -UOFF -std=metal3.0 -fno-fast-math -Wall -O2 -g"
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path("good.metal").read_bytes())))
    assert call("compile", "good.metal", *flags.split(), "-", "-mmacosx-version-min=14.0") == (0, "", "")


def test_compile_reports_every_file(call):
    for name in "ab":
        Path(f"{name}.metal").write_text(f"kernel void k() {{\n  {name}_missing();\n}}")
    status, _, errors = call("compile", "a.metal", "b.metal")
    assert status == 2
    assert "a.metal:2:3: error" in errors and "b.metal:2:3: error" in errors


@pytest.mark.parametrize(
    ("options", "sign"),
    [
        (("ir",), "fmul"),
        (("asm", "--machine", "avx512"), "zmm"),
        (("asm", "--machine", "aarch64"), ".4s"),
        (("passes",), "defined/define_poison"),
        (("flattened/lower_pointers",), "mtl.load"),
        (("times",), "optimised/optimise"),
        (("instrumented", "--mode", "checked"), "mtl.event"),
    ],
)
def test_emit(call, options, sign):
    status, output, _ = call("compile", KERNELS, "--kernel", "scale", "--emit", *options)
    assert status == 0 and sign in output


def test_info(call):
    status, output, _ = call("info", KERNELS, "records", "specialised", "large_tile", "--target", "a8")
    rows = [line.split() for line in output.splitlines()]
    assert status == 0
    assert ["buffer(2)", "device", "Record*", "out", "written"] in rows
    assert ["struct", "Record:", "144", "bytes"] in rows
    assert ["48", "4", "inners[0].pair", "float16[2]"] in rows
    assert ["kernel", "specialised"] in rows
    assert "needs 20000 bytes" in output


BFLOATS = """
struct Inner { bfloat2 pair; ushort count; };
struct Outer { bfloat one; Inner inner[2]; bfloat row[2]; };
kernel void sum(device Outer& x, threadgroup float* scratch) {
    x.one = bfloat(float(x.one) + float(x.inner[1].pair.y) + float(x.row[1]) + x.inner[0].count + 0.5f);
}
"""
SUM = "sum.metal", "--grid", "1"


def test_a_bfloat_in_a_struct_is_made_and_printed_as_a_number(call):
    Path("sum.metal").write_text(BFLOATS)
    assert call("run", *SUM, "--arg", "x=ones:1") == (0, "x =\n[(4.5, [([1., 1.], 1), ([1., 1.], 1)], [1., 1.])]\n", "")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("check --arg x=ones:1 -o sum.metal", "would replace the source"),
        ("profile --arg x=ones:1 -o sum.metal", "would replace the source"),
        ("run --arg x=ones:1 --save x=sum.metal", "would replace the source"),
        ("run --arg x=ones:1 --save x=~nobody-at-all/x", "not a file in a folder that exists"),
        ("run --arg x=~nobody-at-all/x.npy", "cannot read"),
        ("run --arg x=@x.npy", "leave out the @"),
        ("run --arg x=ones:1 --arg scratch=16", "--threadgroup-memory scratch=BYTES"),
    ],
)
def test_slips_are_named_and_spare_the_source(call, arguments, message):
    Path("sum.metal").write_text(BFLOATS)
    np.save("x.npy", np.zeros(64, np.uint8))
    command, *options = arguments.split()
    status, _, errors = call(command, *SUM, *options)
    assert status == 2 and message in errors
    assert Path("sum.metal").read_text() == BFLOATS


@pytest.mark.parametrize(
    ("trouble", "status", "message"),
    [("signal.raise_signal(signal.SIGINT)", 130, "interrupted\n"), ("raise MemoryError", 2, "error: out of memory\n")],
)
def test_trouble_during_the_imports_has_a_message(trouble, status, message):
    program = f"""if True:
        import runpy, signal, sys
        signal.signal(signal.SIGINT, signal.default_int_handler)
        def hook(event, arguments):
            if event == "import" and arguments[0] == "numpy":
                {trouble}
        sys.addaudithook(hook)
        runpy.run_module("metalloid", run_name="__main__")"""
    done = subprocess.run([sys.executable, "-c", program, "targets"], capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stdout, done.stderr) == (status, "", message)
