"""SIMD-group and quad-group functions, with all lanes active and under divergence, at both widths."""

from functools import reduce

import numpy as np
import pytest

from tests.stdlib.harness import DTYPES, TARGETS, evaluate

THREADS = 256
CASES = [("float", 32), ("float", 64), ("int", 32), ("uint", 64), ("half", 32), ("char", 64), ("ushort2", 32)]


def active_threads():
    """All of the first 64 threads, and then ever fewer."""
    random = np.random.default_rng(0)
    return random.random(THREADS) < np.repeat([1, 0.8, 0.5, 0.1], THREADS // 4)


def numbers(kind, seed):
    scalar = kind.rstrip("234")
    shape = THREADS if scalar == kind else (THREADS, int(kind[-1]))
    random = np.random.default_rng(seed)
    if scalar in ("float", "half", "bfloat"):  # Sums and products of these are exact in any order.
        return random.choice([-1, 1, 0.5, 2], shape, p=[0.4, 0.4, 0.1, 0.1]).astype(DTYPES[scalar])
    limits = np.iinfo(DTYPES[scalar])
    return random.integers(limits.min, limits.max, shape, limits.dtype) | 1


def peers(thread, width, active):
    first = thread - thread % width
    return [other for other in range(first, first + width) if active[other]]


def combinations(x):
    """For each function: how it combines, from what, and which of the active lanes."""
    zero, one = np.zeros_like(x[0]), np.ones_like(x[0])
    reductions = {"sum": np.add, "product": np.multiply, "min": np.minimum, "max": np.maximum}
    if x.dtype.kind in "iu":
        reductions |= {"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}
    table = {name: (combine, None, None) for name, combine in reductions.items()}
    for name, combine, identity in (("sum", np.add, zero), ("product", np.multiply, one)):
        table[f"prefix_inclusive_{name}"] = (combine, identity, np.less_equal)
        table[f"prefix_exclusive_{name}"] = (combine, identity, np.less)
    return table


@pytest.mark.parametrize(("kind", "width"), [*CASES, ("long", 32), ("bfloat", 64)])
def test_reductions_and_prefixes_combine_the_active_lanes(kind, width):
    x, active = numbers(kind, 1), active_threads()
    groups = {"quad": 4} if kind in ("long", "bfloat") else {"simd": width, "quad": 4}
    calls = {
        f"{group}_{name}(x)": (size, *rule) for group, size in groups.items() for name, rule in combinations(x).items()
    }
    found = evaluate(calls, kind, when="active", x=x, active=active, target=TARGETS[width], threadgroup=128)
    for call, (size, combine, identity, counts) in calls.items():
        expected = np.zeros_like(x)
        for thread in np.flatnonzero(active):
            values = [x[other] for other in peers(thread, size, active) if not counts or counts(other, thread)]
            expected[thread] = reduce(combine, values) if values else identity
        np.testing.assert_array_equal(found[call], expected, call)


def permutations(group, size):
    """For each call, the lane that a lane reads, and whether it reads `fill` there."""
    lane = np.arange(THREADS) % size
    modulo = size // 2
    run = lane - lane % modulo
    moves = {
        "shuffle(x, (3 * i + 1) % SIZE)": ((3 * lane + 1) % size, False),
        "broadcast(x, SIZE - 2)": (size - 2 + 0 * lane, False),
        "shuffle_xor(x, SIZE / 2 + 1)": (lane ^ (size // 2 + 1), False),
        "shuffle_up(x, 3)": (np.where(lane < 3, lane, lane - 3), False),
        "shuffle_down(x, delta)": (np.where(lane + 2 >= size, lane, lane + 2), False),
        "shuffle_rotate_up(x, delta)": ((lane - 2) % size, False),
        "shuffle_rotate_down(x, 3)": ((lane + 3) % size, False),
        "shuffle_and_fill_up(x, fill, 3)": ((lane - 3) % size, lane < 3),
        "shuffle_and_fill_down(x, fill, delta)": ((lane + 2) % size, lane + 2 >= size),
        "shuffle_and_fill_up(x, fill, 1, SIZE / 2)": (run + (lane - 1) % modulo, lane == run),
        "shuffle_and_fill_down(x, fill, 1, SIZE / 2)": (run + (lane + 1) % modulo, lane == run + modulo - 1),
    }
    first = np.arange(THREADS) - lane
    return {f"{group}_{call}".replace("SIZE", str(size)): (first + at, fills) for call, (at, fills) in moves.items()}


@pytest.mark.parametrize(("kind", "width"), [*CASES, ("float3", 64), ("ulong", 64), ("bfloat", 32)])
def test_permutations_read_the_right_lane(kind, width):
    x, active = numbers(kind, 2), active_threads()
    if x.dtype.kind not in "iu":
        x = np.random.default_rng(3).normal(size=x.shape).astype(x.dtype)
    fill = np.ascontiguousarray(x[::-1])
    groups = {"quad": 4} if kind in ("ulong", "bfloat") else {"simd": width, "quad": 4}
    calls = {}
    for group, size in groups.items():
        calls |= permutations(group, size)
        firsts = np.array([[*peers(thread, size, active), thread][0] for thread in range(THREADS)])
        calls[f"{group}_broadcast_first(x)"] = (firsts, False)
    inputs = {"x": x, "fill": fill, "active": active, "delta": np.full(THREADS, 2, np.uint16)}
    found = evaluate(calls, kind, when="active", target=TARGETS[width], threadgroup=128, **inputs)
    for call, (source, fills) in calls.items():
        defined = active & active[source]
        expected = np.stack([x, fill])[np.int32(fills), source]
        np.testing.assert_array_equal(found[call][defined], expected[defined], call)


@pytest.mark.parametrize("width", TARGETS)
def test_votes(width):
    active = active_threads()
    vote = np.random.default_rng(4).random(THREADS) < np.repeat([1, 1, 0.5, 0.5, 1, 0, 0.9, 0.2], THREADS // 8)
    expected = {}
    for group, size in (("simd", width), ("quad", 4)):
        lanes = [peers(thread, size, active) for thread in range(THREADS)]
        ballots = [sum(1 << other % size for other in others if vote[other]) for others in lanes]
        expected |= {
            f"{group}_vote::vote_t({group}_ballot(vote))": ballots,
            f"{group}_vote::vote_t({group}_active_threads_mask())": [sum(1 << o % size for o in os) for os in lanes],
            f"{group}_ballot(vote).all()": [ballot == (1 << size) - 1 for ballot in ballots],
            f"{group}_ballot(vote).any()": [ballot != 0 for ballot in ballots],
            f"{group}_all(vote)": [vote[others].all() for others in lanes],
            f"{group}_any(vote)": [vote[others].any() for others in lanes],
            f"{group}_is_first()": [others[:1] == [thread] for thread, others in enumerate(lanes)],
        }
    found = evaluate(expected, "ulong", when="active", vote=vote, active=active, target=TARGETS[width], threadgroup=128)
    for call, values in expected.items():
        np.testing.assert_array_equal(found[call][active], np.array(values, np.uint64)[active], call)


def test_lanes_beyond_a_partial_group_take_no_part():
    x = np.arange(1, 41, dtype=np.int32)
    found = evaluate(["simd_sum(x)", "simd_min(x)", "simd_ballot(true).all()"], "int", x=x, threadgroup=40)
    assert [values[[0, 39]].tolist() for values in found.values()] == [[528, 292], [1, 33], [1, 0]]
