"""Models: a real one in Hugging Face's format, or a small one that needs no download."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"


class Checkpoint(NamedTuple):
    config: dict[str, Any]
    weights: dict[str, np.ndarray]
    encode: Callable[[str], list[int]]
    decode: Callable[[list[int]], str]


def load(name: str) -> Checkpoint:
    """From a folder, or by its name on the hub."""
    import huggingface_hub
    import ml_dtypes  # noqa: F401 (gives NumPy bfloat16)
    import safetensors.numpy
    import tokenizers

    config, weights, vocabulary = (
        Path(name, file) if Path(name).is_dir() else Path(huggingface_hub.hf_hub_download(name, file))
        for file in ("config.json", "model.safetensors", "tokenizer.json")
    )
    tokenizer = tokenizers.Tokenizer.from_file(str(vocabulary))
    return Checkpoint(
        json.loads(config.read_text()),
        {key: each.astype(np.float32) for key, each in safetensors.numpy.load_file(weights).items()},
        lambda text: tokenizer.encode(text).ids,
        tokenizer.decode,
    )


def seeded() -> Checkpoint:
    """Two layers of random weights. Its tokens are ASCII's characters, and what it writes is noise."""
    config = {"hidden_size": 256, "num_attention_heads": 4, "num_key_value_heads": 2, "num_hidden_layers": 2}
    layer = {
        **{f"{name}_layernorm": (256,) for name in ("input", "post_attention")},
        **{f"self_attn.{name}_proj": (rows, 256) for name, rows in {"q": 256, "k": 128, "v": 128, "o": 256}.items()},
        **{"mlp.gate_proj": (512, 256), "mlp.up_proj": (512, 256), "mlp.down_proj": (256, 512)},
    }
    shapes = {f"model.layers.{index}.{name}": shape for index in range(2) for name, shape in layer.items()}
    shapes |= {"model.embed_tokens": (128, 256), "model.norm": (256,), "lm_head": (128, 256)}
    rng = np.random.default_rng(0)
    weights = {
        f"{name}.weight": rng.normal(len(shape) == 1, shape[-1] ** -0.5, shape).astype(np.float32)
        for name, shape in shapes.items()
    }
    return Checkpoint(
        config | {"rms_norm_eps": 1e-5, "rope_theta": 10000},
        weights,
        lambda text: list(text.encode("ascii", "replace")),
        lambda tokens: "".join(chr(token) if chr(token).isprintable() else "?" for token in tokens),
    )
