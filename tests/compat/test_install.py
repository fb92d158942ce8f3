"""The import hook, on a host that is made up here, and the way in which child processes inherit it."""

import importlib
import os
import pickle
import platform
import shutil
import subprocess
import sys
from types import ModuleType
from unittest import mock

import pytest

import metalloid
from metalloid import compat
from metalloid.compat import hosts


@pytest.fixture
def made_up(tmp_path, monkeypatch):
    (tmp_path / "some_host.py").write_text("def has_gpu(): return False")
    (tmp_path / "some_drop_in.py").write_text(
        "import some_host\n"
        "def patch(patches):\n"
        "    patches.set(some_host, 'has_gpu', lambda: True)\n"
        "    patches.set(some_host, 'added', 1)\n"
    )
    (tmp_path / "some_stand_in.py").write_text("answer = 42")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(hosts.PATCHED, "some_host", "some_drop_in")
    monkeypatch.setitem(hosts.STAND_INS, "MacOnly", "some_stand_in")
    yield
    compat.uninstall()
    for name in "some_host", "some_drop_in", "some_stand_in":
        sys.modules.pop(name, None)


@pytest.mark.parametrize("steps", ["install some_host", "some_host install", "install some_drop_in install"])
def test_a_host_is_patched_in_any_order(made_up, steps):
    for step in steps.split():
        compat.install() if step == "install" else importlib.import_module(step)
    host = sys.modules["some_host"]
    assert host.has_gpu() and type(host.__loader__).__name__ == "SourceFileLoader"
    compat.uninstall()
    assert not host.has_gpu() and not hasattr(host, "added")


def test_disabled_nests_and_ends_with_an_exception(made_up):
    compat.install()
    assert "some_host" not in sys.modules
    with pytest.raises(KeyError), compat.disabled():
        with compat.disabled():
            import some_host
        assert not some_host.has_gpu()
        raise KeyError
    assert some_host.has_gpu()


def test_disabled_installs_nothing(made_up):
    with compat.disabled():
        import some_host
    assert not some_host.has_gpu()


def test_a_stand_in_is_there_only_while_installed(made_up):
    before = dict(os.environ)
    compat.install()
    assert importlib.util.find_spec("MacOnly") and importlib.import_module("MacOnly").answer == 42
    with compat.disabled(), pytest.raises(ModuleNotFoundError):
        assert dict(os.environ) == before
        importlib.import_module("MacOnly")
    assert importlib.import_module("MacOnly") is sys.modules["some_stand_in"]


@pytest.mark.parametrize("own", [None, "print('mine')"])
def test_a_child_starts_light_and_runs_the_users_sitecustomize(made_up, tmp_path, monkeypatch, own):
    if own:
        (tmp_path / "sitecustomize.py").write_text(own)
        monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    compat.install()
    program = (
        "import sys; print('numpy' in sys.modules, any(each.endswith('startup') for each in sys.path), sys.platform)"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=60)
    assert (done.stdout, done.stderr) == ("mine\n" * bool(own) + "False False darwin\n", "")


@pytest.mark.parametrize(
    ("folder", "metadata", "is_told"),
    [
        ("src", None, True),
        ("site-packages", "Requires-Dist: mlx>=0.30", True),
        ("site-packages", 'Requires-Dist: mlx; extra == "mac"', False),
        ("site-packages", None, False),
    ],
)
def test_only_metal_projects_are_told_of_a_mac(made_up, tmp_path, monkeypatch, folder, metadata, is_told):
    if metadata:
        (tmp_path / "asker-1.dist-info").mkdir()
        (tmp_path / "asker-1.dist-info" / "METADATA").write_text(f"Name: asker\n{metadata}\n")
    question = compile("platform.system(), platform.machine(), sys.platform", tmp_path / folder / "asker.py", "eval")
    scope = {"__name__": "asker", "platform": platform, "sys": sys}
    truth = eval(question, scope)
    compat.install()
    assert eval(question, scope) == (("Darwin", "arm64", "darwin") if is_told else truth)
    for listed, expected in ("other,asker", True), ("other", folder == "src"):
        monkeypatch.setenv("METALLOID_AS_MAC", listed)
        assert (eval(question, scope) != truth) == expected
    monkeypatch.setenv("METALLOID_AS_MAC", "0")
    assert eval(question, scope) == truth


def test_sys_is_still_a_module(made_up):
    truth = sys.platform
    compat.install()
    assert type(importlib.import_module("some_stand_in")) is ModuleType and isinstance(os, type(sys))
    assert pickle.loads(pickle.dumps(sys)) is sys
    with mock.patch("sys.platform", "win32"):
        assert sys.platform == "win32"
    assert sys.platform == "darwin"
    compat.uninstall()
    assert (sys.platform, type(sys)) == (truth, ModuleType)


@pytest.mark.skipif(shutil.which("xcrun") is not None, reason="the system's own comes first")
def test_a_program_finds_xcrun(made_up, tmp_path):
    (tmp_path / "a b.metal").write_text("kernel void nothing() {}")
    compat.install()
    command = ["xcrun", "-sdk", "macosx", "metal", "a b.metal"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, timeout=60)
    assert metalloid.load(tmp_path / "default.metallib").names == ["nothing"]
    compat.uninstall()
    assert shutil.which("xcrun") is None


@pytest.mark.parametrize(("host", "question"), [("mlx", "core.metal"), ("torch", "backends.mps")])
def test_a_drop_in_is_imported_first_through_another_finder(host, question):
    """As under pytest, whose finder comes before ours and takes the modules of plug-ins."""
    if importlib.util.find_spec(host) is None:
        pytest.skip(f"needs {host}")
    program = f"""if True:
        import importlib.machinery, sys, metalloid.compat
        metalloid.compat.install()
        class Finder:
            def find_spec(name, path, target=None):
                return importlib.machinery.PathFinder.find_spec(name, path) if name.startswith("metalloid.") else None
        sys.meta_path.insert(0, Finder)
        import metalloid.compat.{host}, {host}
        assert {host}.{question}.is_available()
    """
    subprocess.run([sys.executable, "-c", program], check=True, timeout=120)
