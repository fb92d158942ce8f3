"""examples/llm, against NumPy with the seeded model and against `transformers` with the real one."""

import importlib
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import gguf
import numpy as np
import pytest

from tests.real.dispatching import KNOWN_FINDINGS, device
from tests.real.llama_cpp import releases
from tests.real.sampling import cases

pytestmark = pytest.mark.checks_itself

EXAMPLE = Path(__file__).parents[2] / "examples" / "llm"
TEXT = (
    "The harbour was quiet before dawn. Two fishing boats lay against the stone wall, their nets folded on deck, and a "
    "single lamp burned in the window of the customs house. When the tide turned, the older of the two skippers walked "
    "down the steps, looked at the sky for a long time, and told his crew that they would stay at home that day. The "
    "younger one laughed, started his engine, and was past the lighthouse by six o'clock. At noon the wind rose from "
    "the west, and by three the rain was so heavy that nobody on the shore could see the end of the pier. The whole "
    "village waited there until it was dark, and nobody spoke."
)


@pytest.fixture
def example(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLE)
    return SimpleNamespace(**{name: importlib.import_module(name) for name in ("checkpoints", "ggml", "llama")})


def logits_of(example, checkpoint, type, tokens, at_once):
    """The first tokens are read at once, and the rest one by one, which takes other kernels."""
    model = example.llama.Llama(
        checkpoint, example.ggml.Backend(releases.folder(releases.NEW), device()), type, len(tokens)
    )
    pieces = [tokens[:at_once], *([token] for token in tokens[at_once:])]
    return np.concatenate([model.logits(model.read(piece)) for piece in pieces])


def stored_as(type, weights):
    kind = gguf.GGMLQuantizationType[type.upper()]
    return {key: gguf.dequantize(gguf.quantize(x, kind), kind) if x.ndim == 2 else x for key, x in weights.items()}


def seeded_logits(weights, tokens):
    def weight(name):
        return weights[f"{name}.weight"].astype(np.float64)

    def norm(name, x):
        return x / np.sqrt((x**2).mean(axis=1, keepdims=True) + 1e-5) * weight(name)

    def rotate(x):
        turned = (x[..., :32] + 1j * x[..., 32:]) * np.exp(1j * np.outer(range(count), 10000 ** -(np.arange(32) / 32)))
        return np.concatenate([turned.real, turned.imag], axis=-1)

    x, count = weight("model.embed_tokens")[tokens], len(tokens)
    for layer in ("model.layers.0", "model.layers.1"):
        y = norm(f"{layer}.input_layernorm", x)
        q, k, v = (
            (y @ weight(f"{layer}.self_attn.{each}_proj").T).reshape(count, -1, 64).swapaxes(0, 1) for each in "qkv"
        )
        odds = np.exp(rotate(q) @ rotate(k).repeat(2, axis=0).swapaxes(1, 2) / 8) * np.tri(count)
        attended = odds / odds.sum(axis=2, keepdims=True) @ v.repeat(2, axis=0)
        x = x + attended.swapaxes(0, 1).reshape(count, -1) @ weight(f"{layer}.self_attn.o_proj").T
        y = norm(f"{layer}.post_attention_layernorm", x)
        gate, up = (y @ weight(f"{layer}.mlp.{each}_proj").T for each in ("gate", "up"))
        x = x + (gate / (1 + np.exp(-gate)) * up) @ weight(f"{layer}.mlp.down_proj").T
    return norm("model.norm", x) @ weight("lm_head").T


def generate(*launcher, options):
    sources = ["--sources", releases.folder(releases.NEW), "--device", device()]
    command = [sys.executable, *launcher, EXAMPLE / "generate.py", *sources, *options]
    return subprocess.run(command, capture_output=True, text=True, timeout=1800)


@pytest.mark.parametrize("type", cases(["q4_0"], ["f16", "q8_0"]))
def test_seeded_model_against_numpy(example, type):
    checkpoint = example.checkpoints.seeded()
    tokens = checkpoint.encode(TEXT)[:70]
    expected = seeded_logits(stored_as(type, checkpoint.weights), tokens)
    np.testing.assert_allclose(logits_of(example, checkpoint, type, tokens, at_once=61), expected, atol=0.01)


def test_the_command_writes_the_likeliest_tokens(example):
    checkpoint = example.checkpoints.seeded()
    tokens, weights = checkpoint.encode(importlib.import_module("generate").CHAT.format("Hello")), checkpoint.weights
    for _ in range(5):
        tokens.append(seeded_logits(stored_as("q4_0", weights), tokens)[-1].argmax())
    done = generate(options=["Hello", "--model", "seeded", "--type", "q4_0", "--tokens", "5"])
    assert (done.returncode, done.stderr, done.stdout) == (0, "", checkpoint.decode(tokens[-5:]) + "\n")


@pytest.mark.exhaustive
def test_the_command_runs_under_the_checker():
    options = ["--model", "seeded", "--type", "q4_0", "--tokens", "2"]
    done = generate("-m", "metalloid", "check", "--suppressions", KNOWN_FINDINGS, options=options)
    assert done.returncode == 0, done.stderr
    assert generate(options=options).stdout in done.stdout
    assert "no findings" in done.stdout + done.stderr


@pytest.mark.exhaustive
@pytest.mark.parametrize("type", ["f16", "q8_0", "q4_0"])
def test_smollm2_against_transformers(example, type, record_property):
    """The measure is how far `transformers` strays from itself when it computes in half."""
    torch = pytest.importorskip("torch")
    transformers = pytest.importorskip("transformers")
    checkpoint = example.checkpoints.load(example.checkpoints.SMOLLM2)
    tokens = checkpoint.encode(TEXT)[:128]
    assert len(tokens) == 128

    model = transformers.AutoModelForCausalLM.from_pretrained(example.checkpoints.SMOLLM2, dtype=torch.float32)
    model.load_state_dict(
        {key: torch.from_numpy(x) for key, x in stored_as(type, checkpoint.weights).items()}, strict=False
    )
    with torch.no_grad():
        expected = model(torch.tensor([tokens])).logits[0].numpy()
        in_half = model.half()(torch.tensor([tokens])).logits[0].float().numpy()
    actual = logits_of(example, checkpoint, type, tokens, at_once=120)

    error, half_error = (float(np.abs(each - expected).max()) for each in (actual, in_half))
    same = int((actual.argmax(axis=1) == expected.argmax(axis=1)).sum())
    record_property("logits", (type, f"{error:.3f}", f"{half_error:.3f}", f"{same} of 128"))
    assert error <= half_error
