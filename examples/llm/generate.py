"""Answers a question with a small language model. All its arithmetic runs in llama.cpp's unmodified Metal kernels.

The real model needs: pip install huggingface-hub ml-dtypes safetensors tokenizers
"""

import argparse
from pathlib import Path

import checkpoints
import sources
from ggml import BLOCK_BYTES, Backend
from llama import Llama

CHAT = "<|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("question", nargs="?", default="What is the capital of France?")
    parser.add_argument("--model", default=checkpoints.SMOLLM2, help="a name on the hub, a folder, or 'seeded'")
    parser.add_argument("--type", choices=BLOCK_BYTES, default="f16", help="how the weights are stored")
    parser.add_argument("--tokens", type=int, default=64, help="the most to write")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--sources", type=Path, help="llama.cpp's ggml-metal folder; fetched if left out")
    options = parser.parse_args()

    checkpoint = checkpoints.seeded() if options.model == "seeded" else checkpoints.load(options.model)
    prompt = checkpoint.encode(CHAT.format(options.question))
    backend = Backend(options.sources or sources.fetch(), options.device)
    model = Llama(checkpoint, backend, options.type, context=len(prompt) + options.tokens)

    answer, shown = [], ""
    for token in model.generate(prompt, options.tokens):
        answer.append(token)
        text = checkpoint.decode(answer).rstrip("\N{REPLACEMENT CHARACTER}")  # A character may span tokens.
        print(text.removeprefix(shown), end="", flush=True)
        shown = text
    print()


if __name__ == "__main__":
    main()
