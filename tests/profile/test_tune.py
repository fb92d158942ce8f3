import array

import numpy as np
import pytest

import metalloid

SOURCE = """
constant bool apart [[function_constant(0)]];
kernel void scale(device float* x, uint id [[thread_position_in_grid]], uint threads [[threads_per_grid]]) {
    for (uint step = 0; step < EACH; step++) x[apart ? id + step * threads : id * EACH + step] *= FACTOR;
}
"""
COUNT = 1 << 18


@pytest.fixture(scope="module")
def library():
    return metalloid.compile(SOURCE, defines={"EACH": 4, "FACTOR": 2})


def test_the_model_ranks_and_the_arrays_stay(library, capsys):
    x = np.arange(COUNT, dtype=np.float32)
    choices = {"threadgroup": [1, 64, 4096], "constants": {"apart": [False, True]}}
    tuning = metalloid.tune(library, "scale", x, grid=COUNT // 4, progress=True, **choices)
    assert [each.threadgroup for each in tuning.trials[:4]] == [64, 64, 1, 1] and not tuning.is_measured
    assert [each.threadgroup for each in tuning.trials if each.error] == [4096, 4096] and "allows 1024" in str(tuning)
    assert capsys.readouterr().err.endswith("6/6\n")
    assert (x == np.arange(COUNT)).all()
    tuning.kernel(x, grid=COUNT // 4)
    assert (x == 2 * np.arange(COUNT)).all()


def test_wrong_results_are_rejected(library):
    x = np.ones(4, np.float32)
    options = {"defines": {"FACTOR": [2, 3, "nonsense"]}, "constants": {"apart": [True]}, "device": "cpu", "repeats": 1}
    tuning = metalloid.tune(library, "scale", x, grid=lambda trial: 1, **options)
    assert tuning.is_measured and tuning.best.seconds > 0 and tuning.best.defines == {"FACTOR": 2}
    assert "differ" in tuning.trials[1].error and "nonsense" in tuning.trials[2].error
    verified = metalloid.tune(library, "scale", x, grid=1, verify=lambda x: np.testing.assert_equal(x, 3), **options)
    assert verified.best.defines == {"FACTOR": 3}
    with pytest.raises(metalloid.Error, match=r"all 1 trials.*'x'"):
        metalloid.tune(library, "scale", x, grid=2, where=lambda trial: trial.defines["FACTOR"] == 2, **options)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"threadgroup": (8, 8)}, "takes a list"),
        ({"defines": {"EACH": 4}}, "takes a list"),
        ({"threadgroup": []}, "no combination"),
        ({"threadgroup": range(1, 1 << 40)}, "at most"),
        ({"target": "m0"}, "no target"),
    ],
)
def test_wrong_calls(library, options, words):
    with pytest.raises(metalloid.Error, match=words):
        metalloid.tune(library, "scale", np.ones(64, np.float32), grid=1, **options)


def test_buffers_that_could_not_be_restored_are_refused(library):
    with pytest.raises(metalloid.Error, match="NumPy arrays"):
        metalloid.tune(library, "scale", array.array("f", [1] * 64), grid=16, constants={"apart": [False, True]})
