"""Small reproductions of the faults in MLX that docs/real-kernels.md lists."""

import numpy as np
import pytest

from tests.real.dispatching import findings_of, with_slack
from tests.real.mlx_metal.host import blank, dispatch, random

pytestmark = [pytest.mark.checks_itself, pytest.mark.exhaustive]


def test_addmm_reads_rows_that_the_addend_lacks():
    a, b, c, result = random(1, 16), random(16, 32), with_slack(np.ones(32, np.float32), 4096), blank(32, "float")
    with findings_of() as found:
        dispatch(
            *("steel/gemm/gemm steel/gemm/kernels/steel_gemm_fused", "gemm", ("float", 32, 32, 16, 2, 2, False, False)),
            *(a, b, c, result, (1, 32, 16, 16, 32, 32, 1, 1, 0, 0, 0, 0, 1, 1), (32, 1, 0, 1.0, 1.0)),
            constants={"use_out_source": True, "align_N": True, "align_K": True},
            threadgroups=1,
            threadgroup=(32, 2, 2),
        )
    assert found == {("out-of-bounds", "mma.h", 667)}


def test_scan_reads_totals_that_nothing_wrote():
    parameters, x, result = ("float", "float", "CumMax<float>", 4, True, False), random(8), blank(8, "float")
    with findings_of() as found:
        dispatch("scan", "contiguous_scan", parameters, x, result, 8, threadgroups=1, threadgroup=32)
    assert found == {("uninitialized-read", "scan.h", 335)}


def test_spare_threads_of_an_inverse_real_fft_race():
    spectra, result = random(2, 33, 2), blank((2, 64), "float")
    with findings_of() as found:
        dispatch(
            *("fft", "fft", (256, "float2", "float"), spectra, result, 64, 2),
            constants={"inv_": True, "is_power_of_2_": True, "elems_per_thread_": 4, "radix_4_steps_": 3},
            threadgroups=1,
            threadgroup=(1, 1, 16),
        )
    assert found >= {("data-race", "readwrite.h", 516)}
