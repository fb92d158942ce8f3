import pickle

import numpy as np
import pytest

import metalloid
from metalloid import CompileError, DispatchError, LibraryError
from metalloid.targets import all_targets, find_target


def run_once(kernel, *inputs):
    result = np.zeros(1, np.float32)
    kernel(*inputs, result, grid=1)
    return result[0]


def test_names_and_constants(library):
    assert {"scale", "fill_half"} <= set(library.names)
    assert not {"peek", "fill"} & set(library.names)
    assert [(c.name, c.index, c.type) for c in library.constants] == [
        ("offset", 0, "uint"),
        ("weights", 3, "float2"),
        ("has_bias", 4, "bool"),
        ("unused", 9, "half"),
    ]


def test_parameters(kernel, library):
    assert [(p.name, p.index, p.type, p.dtype, p.may_write) for p in kernel("shuffled").parameters] == [
        ("first", 1, "constant int&", np.int32, False),
        ("second", 4, "constant int&", np.int32, False),
        ("result", 7, "device int*", np.int32, True),
    ]
    assert [(p.role, p.index) for p in kernel("reverse").parameters] == [
        ("buffer", 0),
        ("threadgroup", 1),
        ("threadgroup", 3),
    ]
    dtypes = {p.name: p.dtype for p in kernel("scalars").parameters}
    assert (dtypes["v"], dtypes["m"], dtypes["bf"]) == (np.dtype("(4,)f4"), np.dtype("(2,4)f4"), np.uint16)
    assert "result" in [p.name for p in library.parameters("specialised")]


def test_function_constants(library):
    plain = library.kernel("specialised", constants={"offset": 5, 4: False, "unused": 1.5, 1234: 0})
    assert [p.name for p in plain.parameters] == ["result"]
    assert run_once(plain) == run_once(plain, None) == 5
    full = library.kernel("specialised", constants={0: np.uint8(5), "weights": (1, 0.25), "has_bias": True})
    assert run_once(full, 100) == 105.25


@pytest.mark.parametrize(
    ("constants", "message"),
    [
        ({"has_bias": False}, "offset"),
        ({"ofset": 1}, "did you mean 'offset'"),
        ({"offset": -1}, "'offset'.*does not fit uint"),
        ({"offset": 1.5}, "takes an integer"),
        ({"offset": 1, 0: 1}, "twice"),
        ({"weights": 1}, "2 values"),
        ([1], "takes a dict"),
    ],
)
def test_wrong_function_constants(library, constants, message):
    with pytest.raises(DispatchError, match=message):
        library.kernel("specialised", constants=constants)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"name": "scael"}, "no kernel 'scael'; did you mean 'scale'"),
        ({"name": "scale", "device": "metal"}, "no device 'metal'.*'cpu', 'cuda'"),
        ({"name": "scale", "target": "m0"}, "no target 'm0'.*m1"),
        ({"name": "scale", "max_call_stack_depth": 0}, "max_call_stack_depth="),
    ],
)
def test_wrong_options(library, options, message):
    with pytest.raises(metalloid.Error, match=message):
        library.kernel(**options)


def test_targets_go_by_either_name():
    for target in all_targets():
        assert find_target(target.name) is find_target(target.device_name) is target
    assert find_target("M4 Max").family == "Apple9"


def test_defines_and_include_dirs(tmp_path):
    (tmp_path / "with space").mkdir()
    (tmp_path / "with space" / "base.h").write_text("#define BASE 100\n")
    source = '#include "base.h"\nkernel void k(device float* out) { *out = BASE + STEP + ON + OFF; }'
    defines = {"STEP": 0.5, "ON": True, "OFF": False}
    assert (
        run_once(metalloid.compile(source, include_dirs=tmp_path / "with space", defines=defines).kernel("k")) == 101.5
    )


def test_a_compile_error_has_the_users_place(tmp_path):
    path = tmp_path / "wrong.metal"
    path.write_text("kernel void k(device float* out) {\n    *out = missing;\n}\n")
    with pytest.raises(CompileError) as caught:
        metalloid.load(path).kernel("k")
    diagnostic = caught.value.diagnostics[0]
    assert (diagnostic.file, diagnostic.line, diagnostic.column) == (str(path), 2, 12)
    assert "    2 |     *out = missing;\n      |            ^" in str(caught.value)
    assert pickle.loads(pickle.dumps(caught.value)).diagnostics == caught.value.diagnostics


def test_what_is_not_a_source(tmp_path):
    (tmp_path / "default.metallib").write_bytes(b"MTLB\1\0")
    for path, message in [
        (tmp_path / "absent.metal", "absent.metal: No such file"),
        (tmp_path, "Is a directory"),
        (tmp_path / "default.metallib", "not a valid .metallib: it is truncated"),
        ("kernel void k() {}\n", "use metalloid.compile"),
    ]:
        with pytest.raises(LibraryError, match=message):
            metalloid.load(path)
    with pytest.raises(LibraryError, match=r"use metalloid\.load"):
        metalloid.compile(tmp_path)
    with pytest.raises(LibraryError, match=r"use metalloid\.load"):
        metalloid.compile("kernels/add.metal")


def test_the_members_of_an_argument_buffer_are_numbered_as_in_the_specification():
    source = """
        struct Inner { metal::texture2d<float> a [[id(1)]]; device float* b [[id(3)]]; };
        struct Outer { Inner first; Inner second; int counts [[id(20)]] [2]; };
        kernel void k(constant Outer& outer) {}"""
    members = metalloid.compile(source).parameters("k")[0].members
    assert members[1] == ("first.b", "device float*", 8, 3)
    assert [(member.path, member.id) for member in members[2:]] == [
        ("second.a", 5),
        ("second.b", 7),
        ("counts[0]", 20),
        ("counts[1]", 21),
    ]
