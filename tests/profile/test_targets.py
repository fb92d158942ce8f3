import json

import pytest

import metalloid
from metalloid.cli import main
from metalloid.targets.figures import LIMITS, MEANINGS
from metalloid.targets.hardware import hardware_of


def test_every_figure_has_a_meaning_and_a_source_in_words():
    for target in metalloid.all_targets():
        assert target.figures.keys() <= {*LIMITS, *MEANINGS}
        assert all(source.endswith(".") for _, source in target.figures.values())
        assert not target.figures.keys() & dict(hardware_of(target).borrowed).keys()


@pytest.mark.parametrize(
    ("name", "gflops"),
    [("a8", 136), ("a10", 346), ("a12", 578), ("a14", 654), ("a17-pro", 2120), ("m1", 2617), ("m2", 3579)],
)
def test_published_peaks(name, gflops):
    assert hardware_of(metalloid.find_target(name)).peak_flops == pytest.approx(1e9 * gflops, rel=0.005)


def test_the_command(capsys):
    assert main(["targets"]) == 0
    rows = {line.split()[0]: line for line in capsys.readouterr().out.splitlines() if line}
    assert "unknown" in rows["m5"] and "unknown" not in rows["m1"] and "[1]" in rows and "intel-uhd-630" in rows
    assert main(["targets", "Apple M3"]) == 0
    assert "slc_bytes unknown" in " ".join(capsys.readouterr().out.split())
    assert main(["targets", "m2-pro-16", "--format", "json"]) == 0
    (document,) = json.loads(capsys.readouterr().out)
    assert document["figures"]["cores"]["value"] == 16 and "atomics_64" in document["features"]
    assert main(["targets", "m0"]) == 2


def test_a_users_target(tmp_path, monkeypatch, kernel):
    row = {"name": "Lab Mac", "like": "m1", "figures": {"counted": {"cores": 3, "max_threads_per_threadgroup": 256}}}
    (tmp_path / "lab.json").write_text(json.dumps(row), encoding="utf-8-sig")
    monkeypatch.setenv("METALLOID_TARGETS", str(tmp_path))
    assert metalloid.find_target("lab-mac").figures["cores"] == (3, "counted")
    assert metalloid.find_target("Apple M1").name == "m1"
    gather = kernel("gather", target="lab-mac")
    assert (gather.max_total_threads_per_threadgroup, gather.occupancy(256).concurrent_threads) == (256, 3 * 3072)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("{", "Expecting"),
        ("[3]", "is an object"),
        ('{"name": "m1", "like": "m2"}', "already"),
        ('{"name": "x", "like": "x"}', "no target 'x'"),
        ('{"name": "x", "like": "m1", "cores": 3}', "no 'cores'"),
        ('{"name": "x", "like": "m1", "figures": {"cores": 3}}', "by their source"),
        ('{"name": "x", "like": "m1", "figures": {"s": {"core": 3}}}', "no figure 'core'"),
        ('{"name": "x", "like": "m1", "figures": {"s": {"cores": 0}}}', "positive integer"),
        ('{"name": "x", "like": "m1", "figures": {"s": {"ghz": NaN}}}', "positive number"),
        ('{"name": "x", "like": "m1", "figures": {"s": {"simd_width": 48}}}', "one of"),
    ],
)
def test_a_wrong_file(tmp_path, monkeypatch, content, words):
    (tmp_path / "wrong.json").write_text(content)
    monkeypatch.setenv("METALLOID_TARGETS", str(tmp_path / "wrong.json"))
    with pytest.raises(metalloid.Error, match=f"wrong.json: .*{words}"):
        metalloid.find_target("m1")
