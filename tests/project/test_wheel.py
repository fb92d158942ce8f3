import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def files_under(folder):
    return {path.relative_to(folder) for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc"}


def test_a_wheel_works_outside_the_checkout_with_no_system_compiler(tmp_path):
    def python(*arguments, **options):
        done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, timeout=300, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    site = tmp_path / "site packages"
    python("-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path, cwd=ROOT)
    shutil.unpack_archive(next(tmp_path.glob("metalloid-*-py3-none-any.whl")), site, "zip")
    assert files_under(site / "metalloid") == files_under(ROOT / "src" / "metalloid")

    shutil.copy(ROOT / "examples" / "row_sum.metal", tmp_path)
    isolated = {"PYTHONPATH": str(site), "PATH": "", "METALLOID_CACHE_DIR": str(tmp_path / "cache")}
    options = {"cwd": tmp_path, "env": os.environ | isolated}
    assert python("-c", "import metalloid; print(metalloid.__file__)", **options).startswith(str(site))
    command = "run row_sum.metal --grid 64 --arg matrix=range:100 --arg sums=zeros:1 --arg columns=100"
    assert python("-m", "metalloid", *command.split(), **options) == "sums =\n[4950.]\n"
