"""What attention should give, in NumPy."""

import numpy as np

from tests.real.llama_cpp.tensors import tensor


def alibi_slopes(heads, max_bias):
    """Press et al.: a geometric sequence for a power of two of the heads, and every other term of a finer one."""
    leading = 2 ** int(np.log2(heads))
    steps = np.concatenate([np.arange(1, leading + 1), np.arange(heads - leading) + 0.5])
    return 2 ** (-max_bias * steps / leading)[:, None, None]


def soft_max(scores, mask, sinks, max_bias):
    if mask:
        scores = scores + alibi_slopes(scores.shape[1], max_bias) * mask.values
    weights = np.exp(scores)
    return weights / (weights.sum(axis=-1, keepdims=True) + (np.exp(sinks.values)[:, None, None] if sinks else 0))


def causal_mask(rng, queries, keys, type):
    """Has whole tiles that are hidden, that are zero, and that are neither."""
    bias = np.where(np.arange(keys) < 64, 0, rng.uniform(-2, 0, (queries, keys)))
    last_seen = np.linspace(keys // 3, keys - 1, queries)[:, None]
    return tensor(type, np.where(np.arange(keys) <= last_seen, bias, -np.inf))
