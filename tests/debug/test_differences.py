"""The words for patterns of wrong elements."""

import numpy as np
import pytest

import metalloid
from tests.debug.tracing import Source

RIGHT = np.random.default_rng(0).random((40, 40), np.float32) + 1
ROW, COLUMN = np.indices(RIGHT.shape)
COPY = """kernel void k(device const T* in, device T* out, uint id [[thread_position_in_grid]]) { out[id] = in[id]; }"""


def traced(values, type_="float", grid=None):
    return Source(COPY, defines={"T": type_}).kernel.trace(values, np.zeros_like(values), grid=grid or values.size)


def spoilt(where):
    return np.where(where, RIGHT**2 + 1, RIGHT)


PATTERNS = {
    "the last 8 columns, the last tile": spoilt(COLUMN >= 32),
    "the last 8 rows, the last tile if tiles have 8 and in the last 8 columns": spoilt((ROW >= 32) | (COLUMN >= 32)),
    "every odd row": spoilt(ROW % 2),
    "every even column": spoilt(COLUMN % 2 == 0),
    "columns [3] of every 4": spoilt(COLUMN % 4 == 3),
    "the first row, and columns [5:9]": spoilt((ROW == 0) & (abs(COLUMN - 6.5) < 2)),
    "above the diagonal": spoilt(COLUMN > ROW),
    "scattered": spoilt(RIGHT > 1.8),
    "transposed": RIGHT.T.copy(),
    "shifted by one column: each has the value of one column earlier": np.roll(RIGHT, 1),
    "shifted by 2 rows: each has the value of 2 rows later": np.roll(RIGHT, -2, 0),
    "columns are reversed": RIGHT[:, ::-1].copy(),
    "in another order": np.sort(RIGHT),
    "only rounding": RIGHT.astype(np.float16).astype(np.float32),
    "0.5 times": RIGHT / 2,
    "3 too large": RIGHT + 3,
    "NaN": np.where(ROW == 3, np.nan, RIGHT),
    "they are zero": RIGHT * (ROW > 0),
}


@pytest.mark.parametrize("words", PATTERNS)
def test_patterns(words):
    found = traced(PATTERNS[words]).differences("out", RIGHT)
    assert words in "\n".join(found.patterns) and len(found.patterns) <= 2
    assert found.origin.inputs == {"in": [found.index]} and found.wrong.flat[found.index]
    assert found.wrong[~(abs(PATTERNS[words] - RIGHT) < 1e-3)].all() and not found.wrong[PATTERNS[words] == RIGHT].any()


def test_what_was_never_written():
    with pytest.raises(
        AssertionError, match=r"(?s)in the last 2 rows.*they were never written.*Nothing wrote it.*out\[1519\]"
    ):
        traced(RIGHT, grid=38 * 40).expect("out", RIGHT)


def test_tolerances_suit_the_type():
    wide = RIGHT.astype(np.float64) + 1e-7
    traced(RIGHT).expect("out", wide)
    traced(RIGHT.astype(np.float16), "half").expect("out", wide)
    traced((RIGHT.view(np.uint32) >> 16).astype(np.uint16), "bfloat").expect("out", wide)
    assert traced(RIGHT).differences("out", wide * 1.0002) and traced(RIGHT).differences("out", wide, rtol=0)
    assert not traced(RIGHT).differences("out", wide + 0.5, atol=0.6)
    special = np.array([np.nan, np.inf, 1], np.float32)
    assert (
        not traced(special).differences("out", special)
        and traced(special).differences("out", [0, -np.inf, 1]).count == 2
    )
    large = np.array([2**62 + 1, 5], np.int64)
    assert traced(large, "long").differences("out", large - [1, 0]).count == 1
    with pytest.raises(metalloid.TraceError, match="out has 1,600 elements, and what is expected has 40"):
        traced(RIGHT).expect("out", RIGHT[0])


def test_a_real_buffer_does_not_equal_a_complex_reference():
    trace = traced(RIGHT)
    assert trace.differences("out", RIGHT + 0j) is None
    assert trace.differences("out", RIGHT + 1j).count == RIGHT.size


def test_a_reference_may_be_a_hosts_array_of_bfloat():
    mx = pytest.importorskip("mlx.core")
    trace, reference = traced(np.arange(8, dtype=np.float32)), mx.arange(8).astype(mx.bfloat16)
    assert trace.differences("out", reference) is None
    assert trace.differences("out", reference * 2).count == 7
