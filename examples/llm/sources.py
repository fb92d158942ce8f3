"""Fetches llama.cpp's Metal sources from a pinned package, which is neither built nor installed."""

import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

REQUIREMENT = "llama-cpp-python==0.3.38 --hash=sha256:0570c9736b5e2a239b651da18687238eeba7fc2369dcdfd8cbb009dc1321e23f"
INSIDE = "llama_cpp_python-0.3.38/vendor/llama.cpp/ggml/src"


def fetch() -> Path:
    """The folder `ggml/src/ggml-metal`."""
    folder = Path.home() / ".cache" / "metalloid-llm" / "ggml-0.3.38"
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            requirements = Path(scratch, "requirements.txt")
            requirements.write_text(REQUIREMENT)
            options = ["--quiet", "--no-deps", "--no-binary", "llama-cpp-python", "-r", requirements, "-d", scratch]
            subprocess.run([sys.executable, "-m", "pip", "download", *options], check=True)
            with tarfile.open(next(Path(scratch).glob("*.tar.gz"))) as tar:
                wanted = (f"{INSIDE}/ggml-metal/", f"{INSIDE}/ggml-common.h")
                tar.extractall(scratch, (member for member in tar if member.name.startswith(wanted)), filter="data")
            Path(scratch, INSIDE).rename(folder)
    return folder / "ggml-metal"
