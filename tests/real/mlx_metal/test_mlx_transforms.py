"""Fourier and Hadamard transforms."""

import math

import numpy as np
import pytest

from tests.real.dispatching import ceiling, power_of_two
from tests.real.mlx_metal.host import assert_agrees, blank, dispatch, mx, random, to_numpy
from tests.real.sampling import cases

BATCH = 5


def plan(radices, inverse=False):
    """The constants for a product of radices, and how many threads share one transform."""
    size, kinds = math.prod(radices), sorted(set(radices))
    share = kinds[len(kinds) > 1]
    constants = {f"radix_{radix}_steps_": radices.count(radix) for radix in kinds}
    constants |= {
        "inv_": inverse,
        "is_power_of_2_": size.bit_count() == 1,
        "elems_per_thread_": share,
        "rader_m_": size,
    }
    return constants, ceiling(size, share)


def transform(template, radices, types, x, result, *sizes, inverse=False):
    """Real transforms go in pairs."""
    size, (constants, threads) = math.prod(radices), plan(radices, inverse)
    together = max(256 // size, 1)
    groups = ceiling(BATCH, together * (2 if "float" in types else 1))
    dispatch(
        *("fft", template, (power_of_two(together * size, most=4096), *types), _floats(x), _floats(result), *sizes),
        constants=constants,
        threadgroups=groups,
        threadgroup=(1, together, threads),
    )


def _floats(array):
    return (array if isinstance(array, np.ndarray) else to_numpy(array)).view(np.float32)


@pytest.mark.parametrize(
    ("radices", "inverse"),
    cases([((8, 8, 4, 2), False)], [((8, 8, 8, 8), True), ((6, 5, 3), False), ((13, 7), True), ((11, 11), False)]),
)
def test_fft(radices, inverse):
    size = math.prod(radices)
    x, result = random(BATCH, size, type="complex64_t"), blank((BATCH, size), "complex64_t")
    transform("fft", radices, ("float2", "float2"), x, result, size, BATCH, inverse=inverse)
    assert_agrees(result, (mx.fft.ifft if inverse else mx.fft.fft)(x), "float")


@pytest.mark.exhaustive
def test_real_fft_and_back():
    x, spectrum, back = random(BATCH, 320), blank((BATCH, 161), "complex64_t"), blank((BATCH, 320), "float")
    transform("fft", (8, 8, 5), ("float", "float2"), x, spectrum, 320, BATCH)
    assert_agrees(spectrum, mx.fft.rfft(x), "float")
    transform("fft", (8, 8, 5), ("float2", "float"), spectrum, back, 320, BATCH, inverse=True)
    assert_agrees(back, x, "float")


@pytest.mark.exhaustive
def test_fft_of_a_prime_length_by_bluestein():
    length, size = 107, 256
    chirp = np.exp(1j * np.pi * np.arange(1 - length, length) ** 2 / length)
    tables = (_floats(table.astype(np.complex64)) for table in (np.fft.fft(chirp, size), chirp[length - 1 :].conj()))
    x, result = random(BATCH, length, type="complex64_t"), blank((BATCH, length), "complex64_t")
    transform("bluestein_fft", (8, 8, 4), ("float2", "float2"), x, result, *tables, length, size, BATCH)
    assert_agrees(result, mx.fft.fft(x), "float")


@pytest.mark.parametrize("size", cases([], [64, 2048]))
def test_hadamard(size):
    x, result = random(3, size), blank((3, size), "float")
    threads = size // 16
    dispatch("hadamard", "hadamard_n", ("float", size, 16, 4), x, result, 0.5, grid=(threads, 3), threadgroup=threads)
    assert_agrees(result, mx.hadamard_transform(x, 0.5), "float")
