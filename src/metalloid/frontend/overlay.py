"""Shows Clang a set of files at their old paths, and hides every other file but our own headers."""

import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from metalloid.frontend.clang import INCLUDE_DIR
from metalloid.frontend.unit import Files


@contextmanager
def overlay(files: Files) -> Iterator[list[str]]:
    """Gives Clang's flags. On disk the files have numbers for names, so no path of theirs is ever written to."""
    with tempfile.TemporaryDirectory(prefix="metalloid-") as scratch:
        roots = [{"type": "directory-remap", "name": str(INCLUDE_DIR), "external-contents": str(INCLUDE_DIR)}]
        # A folder exists only if it has a file.
        for number, (path, content) in enumerate({str(Path(files.folder, "<stdin>")): b"", **files.contents}.items()):
            copy = Path(scratch, str(number))
            copy.write_bytes(content)
            roots.append({"type": "file", "name": path, "external-contents": str(copy)})
        settings = {"version": 0, "case-sensitive": True, "use-external-names": False}
        description = json.dumps({**settings, "redirecting-with": "redirect-only", "roots": roots}, ensure_ascii=False)
        Path(scratch, "overlay").write_bytes(os.fsencode(description))
        yield ["-ivfsoverlay", str(Path(scratch, "overlay")), "-working-directory", files.folder]
