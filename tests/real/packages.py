"""Fetches the Metal sources of other projects from pinned packages. Nothing in them is built or installed."""

import fcntl
import os
import subprocess
import sys
import tarfile
import tempfile
from dataclasses import dataclass
from pathlib import Path

import platformdirs

STORE = Path(os.environ.get("METALLOID_TEST_PACKAGES") or platformdirs.user_cache_path("metalloid-test-packages"))


@dataclass(frozen=True)
class SourcePackage:
    name: str
    version: str
    sha256: str
    members: tuple[str, ...]
    """The files and folders to unpack, below the archive's top folder."""

    def folder(self) -> Path:
        """Downloads and unpacks the package if this is the first use. Several processes may ask at once."""
        folder = STORE / f"{self.name}-{self.version}-{self.sha256[:8]}"
        if not folder.exists():
            STORE.mkdir(parents=True, exist_ok=True)
            with (STORE / f"{folder.name}.lock").open("w") as lock, tempfile.TemporaryDirectory(dir=STORE) as scratch:
                fcntl.flock(lock, fcntl.LOCK_EX)
                if not folder.exists():
                    self._unpack(self._download(Path(scratch)), Path(scratch, "unpacked")).rename(folder)
        return folder

    def _download(self, scratch: Path) -> Path:
        # Given a hash, pip checks it before it runs anything of the package.
        requirements = scratch / "requirements.txt"
        requirements.write_text(f"{self.name}=={self.version} --hash=sha256:{self.sha256}\n")
        options = ["--quiet", "--no-deps", "--no-binary", self.name, "--requirement", requirements, "--dest", scratch]
        subprocess.run([sys.executable, "-m", "pip", "download", *options], check=True)
        return next(scratch.glob("*.tar.gz"))

    def _unpack(self, archive: Path, destination: Path) -> Path:
        with tarfile.open(archive) as tar:
            wanted = (member for member in tar if member.name.partition("/")[2].startswith(self.members))
            tar.extractall(destination, wanted, filter="data")
        return next(destination.iterdir())
