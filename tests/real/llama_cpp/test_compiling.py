import pytest

from tests.real.llama_cpp import compiling, releases

pytestmark = pytest.mark.checks_itself


@pytest.mark.parametrize(("release", "count"), [(releases.NEW, 1265), (releases.OLD, 421)], ids=str)
def test_every_file_loads_and_names_its_kernels(release, count):
    names = [name for file in releases.files(release) for name in releases.library(file, release).names]
    assert len(set(names)) == len(names) == count


@pytest.mark.parametrize(
    ("file", "name"),
    [
        ("fa_q5_1", "flash_attn_ext_q5_1_dk576_dv512"),
        ("fa_vec_q4_1", "flash_attn_ext_vec_q4_1_dk576_dv512_q4_ne4"),
        ("misc", "fwht_f16_8192"),
    ],
)
def test_the_largest_kernels_reach_machine_code(file, name):
    assert compiling.launch(releases.library(file), f"kernel_{name}").name == f"kernel_{name}"
