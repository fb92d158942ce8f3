"""Fetches the Metal sources of other projects from pinned packages. Nothing in them is built or installed."""

import fcntl
import os
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

STORE = Path(os.environ.get("METALLOID_TEST_PACKAGES") or Path.home() / ".cache" / "metalloid-test-packages")


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    sha256: str
    members: tuple[str, ...]
    """The files and folders to unpack, below the archive's top folder."""
    platform: str | None = None
    """That of the wheel to fetch, or None for the source package."""
    python: str | None = None
    """The version that the wheel is for, if there is one for each."""

    def __str__(self) -> str:
        return f"{self.name} {self.version}"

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
        kind = ["--platform", self.platform] if self.platform else ["--no-binary", self.name]
        options = ["--quiet", "--no-deps", *kind, "--requirement", requirements, "--dest", scratch / "archive"]
        options += ["--ignore-requires-python", *(["--python-version", self.python] if self.python else [])]
        subprocess.run([sys.executable, "-m", "pip", "download", *options], check=True)
        return next((scratch / "archive").iterdir())

    def _unpack(self, archive: Path, destination: Path) -> Path:
        if self.platform:
            with zipfile.ZipFile(archive) as wheel:
                wheel.extractall(destination, filter(self._is_wanted, wheel.namelist()))
        else:
            with tarfile.open(archive) as tar:
                tar.extractall(destination, (member for member in tar if self._is_wanted(member.name)), filter="data")
        return next(destination.iterdir())

    def _is_wanted(self, path: str) -> bool:
        return path.partition("/")[2].startswith(self.members)
