"""`metalloid.sweep`."""

import numpy as np
import pytest

import metalloid

SOURCE = """
kernel void twice(device float* y, const device float* x, constant uint& n, uint i [[thread_position_in_grid]]) {
    if (GUARD) y[INDEX] = 2 * x[INDEX];
}
"""


def doubling(guard="i < n", index="i", groups=lambda n: -(-n // 32)):
    kernel = metalloid.compile(SOURCE, defines={"GUARD": guard, "INDEX": index}).kernel("twice")

    def run(x):
        kernel(y := np.zeros_like(x), x, x.size, threadgroups=groups(x.size), threadgroup=32)
        return y

    return run


def test_a_right_kernel_passes_at_every_edge():
    passed = metalloid.sweep(doubling(), lambda x: 2 * x, tiles=[48])
    assert {0, 1, 7, 47, 48, 49, 2**15 + 1} <= {each["n"] for each in passed}


@pytest.mark.parametrize(
    ("options", "shape", "sizes", "words"),
    [
        ({"guard": "true"}, "n", {"n": 1}, "error[out-of-bounds]"),
        ({"groups": lambda n: max(n // 32, 1)}, "n", {"n": 33}, "differs in 1 of 33 elements: at [32] it is 0.0"),
        ({"groups": lambda n: min(-(-n // 32), 20)}, "n", {"n": 641}, "at [640]"),
        ({"index": "short(i)"}, "n", {"n": 2**15 + 1}, "error["),
        ({"groups": lambda n: -(-n // 32) + 0 // n}, "rows 3", {"rows": 0}, "ZeroDivisionError"),
    ],
)
def test_a_failure_is_shrunk_to_the_smallest(options, shape, sizes, words):
    with pytest.raises(metalloid.SweepError, match="the smallest failure is at") as caught:
        metalloid.sweep(doubling(**options), lambda x: 2 * x, shape)
    assert caught.value.sizes == sizes and words in str(caught.value)
    assert len(caught.value.inputs[0]) == next(iter(sizes.values()))


def test_each_dimension_shrinks_within_its_sizes():
    def run(x, w):
        return doubling()(x) @ w * (x.shape[0] < 5 or w.shape[0] < 40)

    with pytest.raises(AssertionError) as caught:
        metalloid.sweep(run, lambda x, w: 2 * x @ w, "m k", "k", sizes={"k": range(8, 4097, 8)})
    assert caught.value.sizes == {"m": 5, "k": 40}


def test_a_reference_may_refuse_only_empty_inputs():
    run = doubling()
    assert {"n": 0} not in metalloid.sweep(lambda x: run(x).max(), lambda x: 2 * x.max(), sizes={"n": [0, 1, 5]})
    with pytest.raises(IndexError):
        metalloid.sweep(run, lambda x: x[3], sizes={"n": [1]})


@pytest.mark.parametrize(
    ("shapes", "options", "message"),
    [
        ((), {}, "dispatched no kernel"),
        (((3, 4),), {}, "takes a shape such as"),
        (("n",), {"sizes": {"m": [1]}}, "in no shape"),
        (("n",), {"sizes": {"n": []}}, "takes a range or a list"),
        (("n",), {"dtype": [np.float32] * 2}, "one for each input"),
        (("n",), {"tiles": [0]}, "positive integers"),
        (("n",), {"skip": "races"}, "no kind of finding"),
    ],
)
def test_a_wrong_call(shapes, options, message):
    with pytest.raises(metalloid.Error, match=message):
        metalloid.sweep(np.negative, np.negative, *shapes, **options)
