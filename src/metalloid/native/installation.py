"""What the runtime must know to start this Python from inside a program."""

import os
import sys
import sysconfig
from pathlib import Path


def header() -> str:
    version = sysconfig.get_config_var("LDVERSION")
    name = f"libpython{version}.so.1.0"
    # A Python that was moved after it was built still names its old folder.
    folders = (Path(sys.base_prefix, "lib"), Path(sysconfig.get_config_var("LIBDIR")))
    package = bytes(Path(__file__).absolute().parents[2])
    macros = {
        "PYTHON": sys.executable,
        "LIBPYTHON": next((str(folder / name) for folder in folders if (folder / name).is_file()), name),
        "FIND_PACKAGE": f"sys.path.append(os.fsdecode({package!r}))",
        "NO_LIBPYTHON": f"Metal needs {name}, which {sys.executable} lacks. On Debian and Ubuntu: apt install "
        f"libpython{version}. Or install metalloid in a Python that was built with --enable-shared, and "
        "build the program again",
    }
    return "".join(f"#define {macro} {c_string(text)}\n" for macro, text in macros.items())


def c_string(text: str | Path) -> str:
    """The assembler reads it too."""
    return '"' + "".join(f"\\{byte:03o}" for byte in os.fsencode(text)) + '"'
