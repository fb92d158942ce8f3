"""Small reproductions of the faults in llama.cpp that docs/real-kernels.md lists."""

import numpy as np
import pytest

from tests.real.dispatching import findings_of
from tests.real.llama_cpp import attention, products, rows
from tests.real.llama_cpp.host import arguments, constants, dispatch
from tests.real.llama_cpp.tensors import output, random

pytestmark = pytest.mark.checks_itself

RNG = np.random.default_rng(0)


def test_matrix_vector_reads_rows_that_the_tensor_lacks():
    with findings_of() as found:
        products.matrix_vector(random(RNG, 1, 32, type="q8_0"), random(RNG, 1, 32))
    assert found == {("out-of-bounds", "mul_mv.metal", 573), ("out-of-bounds", "mul_mv.metal", 576)}


@pytest.mark.exhaustive
def test_matrix_matrix_stores_misaligned_vectors():
    with findings_of() as found:
        products.matrix_matrix(random(RNG, 5, 68, type="f16"), random(RNG, 9, 68))
    assert found == {("misaligned-access", "mul_mm.metal", 353)}


@pytest.mark.exhaustive
def test_flash_attention_reads_past_the_last_value():
    with findings_of() as found:
        attention.flash_attention(random(RNG, 1, 1, 24, 40), *(random(RNG, 1, 1, 64, 40, type="f16") for _ in range(2)))
    assert found == {("out-of-bounds", "fa_common.metal", 492)}


@pytest.mark.exhaustive
def test_ssm_convolution_reads_misaligned_vectors():
    x, taps, result = random(RNG, 1, 5), random(RNG, 1, 4), output(2, 1)
    args, flags = arguments("ssm_conv", result, x, taps), constants("SSM_CONV", {1: False, 2: 4})
    with findings_of() as found:
        dispatch("ssm", "ssm_conv_f32_f32_4", args, x, taps, result, groups=(1, 2), threads=1, constants=flags)
    assert found == {("misaligned-access", "ssm.metal", 63)}


def test_group_norm_races_with_more_than_one_simd_group():
    x, result = random(RNG, 64), output(64)
    args, flags = arguments("group_norm", result, x, ngrp=1, eps=1e-5), constants("GROUP_NORM", {0: True})
    with findings_of() as found:
        dispatch("norm", "group_norm_f32", args, x, result, groups=1, threads=64, memory=128, constants=flags)
    assert found in [{("data-race", "norm.metal", line)} for line in (304, 337)]


def test_soft_max_and_rms_norm_are_clean():
    with findings_of() as found:
        attention.soft_max(random(RNG, 1, 1, 1, 4096))
        rows.norm("rms_norm", random(RNG, 2, 4096), epsilon=1e-5)
    assert found == set()
