"""llama.cpp's ways to compute `inputs @ weights.T`. Batches of weights are shared by batches of inputs."""

from tests.real.dispatching import ceiling
from tests.real.llama_cpp.host import SIMD_WIDTH, arguments, constants, dispatch, macro
from tests.real.llama_cpp.tensors import block_size, output

_FLOAT_TYPES = ("f32", "f16", "bf16")
TABLE_BYTES = {"iq2_xxs": 2176, "iq2_xs": 4224, "iq3_xxs": 1152, "iq3_s": 2048, "iq4_nl": 128, "iq4_xs": 128}


def _prepare(struct, weights, inputs, **fields):
    result = output(*inputs.data.shape[:-1], weights.ne[1])
    r2, r3 = inputs.ne[2] // weights.ne[2], inputs.ne[3] // weights.ne[3]
    return arguments(struct, result, weights, inputs, r2=r2, r3=r3, **fields), result, r2, r3


def _groups(weights, inputs, rows, columns):
    return ceiling(weights.ne[1], rows), ceiling(inputs.ne[1], columns), inputs.ne[2] * inputs.ne[3]


def _allocation(weights, rows):
    """These kernels read all the rows of their last threadgroup, whether or not the tensor has them."""
    return weights.followed_by(-weights.ne[1] % rows)


def _plan_matrix_vector(weights):
    """The end of the kernel's name, the rows of a SIMD-group and of a threadgroup, and what a dispatch needs."""
    type, depth = weights.type, weights.ne[0]
    suffix, split = "", False
    if type in _FLOAT_TYPES and depth < 32:
        simdgroups, rows, suffix = 1, 32, "_short"
    elif type in _FLOAT_TYPES:
        simdgroups, rows, suffix = min(4, ceiling(depth, 128)), 2, "_4" * (depth % 4 == 0)
    else:
        split = type.startswith(("iq1", "iq2", "iq3")) and depth in (256, 512)
        simdgroups, rows = macro(f"N_SG_{type.upper()}"), macro(f"N_R0_{type.upper()}" + "_SPLIT" * split)
    shares_rows = type in (*_FLOAT_TYPES, "q8_0")
    options = {
        "constants": constants("MUL_MV", {0: simdgroups, 2: 1, 3: 1, 4: 1, 5: split}),
        "threads": (SIMD_WIDTH, simdgroups),
        "memory": SIMD_WIDTH * 4 * rows if shares_rows else TABLE_BYTES.get(type, 0),
    }
    return suffix, rows, rows if shares_rows else rows * simdgroups, options


def matrix_vector(weights, inputs):
    suffix, rows, group_rows, options = _plan_matrix_vector(weights)
    args, result, r2, r3 = _prepare("mul_mv", weights, inputs, nr0=rows)
    options["constants"] |= constants("MUL_MV", {2: inputs.ne[2], 3: r2, 4: r3})
    dispatch(
        "mul_mv",
        f"mul_mv_{weights.type}_{inputs.type}{suffix}",
        *(args, _allocation(weights, group_rows), inputs, result),
        groups=_groups(weights, inputs, group_rows, 1),
        **options,
    )
    return result


def matrix_few_vectors(weights, inputs):
    """For 2 to 8 inputs."""
    lanes_a_row = 16 if weights.ne[0] % 256 == 0 and inputs.ne[1] < 3 else 8
    columns = {2: 2, 3: 3, 4: 4, 5: 5, 6: 3, 7: 4, 8: 4}[inputs.ne[1]]
    args, result, r2, r3 = _prepare("mul_mv_ext", weights, inputs)
    dispatch(
        "mul_mv",
        f"mul_mv_ext_{weights.type}_{inputs.type}_r1_{columns}",
        *(args, weights, inputs, result),
        constants=constants("MUL_MV", {0: 2, 1: lanes_a_row, 2: inputs.ne[2], 3: r2, 4: r3}),
        groups=_groups(weights, inputs, 2 * SIMD_WIDTH // lanes_a_row, columns),
        threads=(SIMD_WIDTH, 2),
    )
    return result


def matrix_tile(weights, inputs):
    """For up to 16 inputs and up to 64 rows, through `simdgroup_matrix`."""
    type, depth = weights.type, weights.ne[0]
    tiles = ceiling(inputs.ne[1], 8)
    by_block = type == "q4_0" or (type == "q8_0" and tiles == 1)
    steps = depth // (block_size(type)[0] if by_block else 64)
    simdgroups = min(32, 1 << (steps.bit_length() - 1))
    fixed_depth = depth if by_block or type == "q5_K" else 0
    args, result, r2, r3 = _prepare("mul_mv_ext", weights, inputs)
    dispatch(
        "mul_mv_mma",
        f"mul_mv_mma_{type}_{inputs.type}_nt1_rt{tiles}",
        *(args, weights, inputs, result, result),
        constants=constants("MUL_MV_MMA", {0: simdgroups, 1: inputs.ne[2], 2: r2, 3: r3, 4: fixed_depth, 5: False}),
        groups=_groups(weights, inputs, 8, 8 * tiles),
        threads=(SIMD_WIDTH, simdgroups),
        memory=simdgroups * tiles * 256,
    )
    return result


def matrix_matrix(weights, inputs):
    """Through `simdgroup_matrix`, in tiles of 64 rows by 32 inputs."""
    ragged_depth = weights.ne[0] % 32 != 0
    ragged_result = weights.ne[1] % 64 != 0 or inputs.ne[1] % 32 != 0
    args, result, r2, r3 = _prepare("mul_mm", weights, inputs)
    row_groups, column_groups, batches = _groups(weights, inputs, 64, 32)
    dispatch(
        "mul_mm",
        f"mul_mm_{weights.type}_{inputs.type}",
        *(args, weights, inputs, result),
        constants=constants("MUL_MM", dict(enumerate((ragged_depth, ragged_result, *inputs.ne[2:], r2, r3)))),
        groups=(column_groups, row_groups, batches),
        threads=(SIMD_WIDTH, 4),
        memory=8192 if ragged_result else 6144,
    )
    return result


def experts_by_vector(weights, inputs, choices):
    """For inputs of (token, 1, depth) and choices of (token, slot), where -1 chooses no expert."""
    (slots, tokens), (suffix, rows, group_rows, options) = choices.ne[:2], _plan_matrix_vector(weights)
    result = output(tokens, slots, weights.ne[1])
    args = arguments("mul_mv_id", result, weights, inputs, nei0=slots, nei1=tokens, nbi1=choices.nb[1], nr0=rows)
    dispatch(
        "mul_mv",
        f"mul_mv_id_{weights.type}_{inputs.type}{suffix}",
        *(args, _allocation(weights, group_rows), inputs, result, choices),
        groups=(ceiling(weights.ne[1], group_rows), 1, slots * tokens),
        **options,
    )
    return result


def experts_by_matrix(weights, inputs, choices):
    """Sorts the tokens by expert into tiles, and multiplies each tile."""
    (slots, tokens), experts = choices.ne[:2], weights.ne[2]
    result, most_tiles = output(tokens, slots, weights.ne[1]), slots * tokens // 32 + experts
    tiles, order = output(1 + 3 * most_tiles, type="i32"), output(slots * tokens + experts, type="i32")
    dispatch(
        "mul_mm",
        f"mul_mm_id_map0_ne20_{slots}",
        *(arguments("mul_mm_id_map0", None, weights, inputs, choices), choices, tiles, order),
        constants=constants("MUL_MM", {7: experts}),
        groups=1,
        threads=experts,
        memory=experts * (8 + 2 * slots),
    )
    args = arguments("mul_mm_id_zero", result, None, None, choices)
    dispatch("mul_mm", "mul_mm_id_zero", args, choices, result, groups=(slots, tokens), threads=SIMD_WIDTH)
    dispatch(
        "mul_mm",
        f"mul_mm_id_{weights.type}_{inputs.type}",
        *(arguments("mul_mm_id", result, weights, inputs, choices, r2=1, r3=1), weights, inputs, tiles, order, result),
        constants=constants("MUL_MM", {0: weights.ne[0] % 32 != 0}),
        groups=(most_tiles, ceiling(weights.ne[1], 64)),
        threads=128,
        memory=8192,
    )
    return result
