from hypothesis import given
from hypothesis import strategies as st

from tensorgauge.gpu.amd.fdinfo import DrmClients

ADDRESS = "0000:08:00.0"
HEAD = f"drm-driver:\tamdgpu\ndrm-pdev:\t{ADDRESS}\ndrm-client-id:\t217\n".encode()
KEYS = st.sampled_from([b"drm-resident-vram", b"drm-memory-vram", b"vram mem"])


def users(factory, fdinfo):
    process = factory.getbasetemp() / "fdinfo-proc/7"
    if not process.exists():
        (process / "fd").mkdir(parents=True)
        (process / "fdinfo").mkdir()
        (process / "fd/3").symlink_to("/dev/dri/renderD128")
    (process / "fdinfo/3").write_bytes(fdinfo)
    return DrmClients(process.parent).read(likely=())[ADDRESS]


@given(KEYS, st.integers(1, 1 << 20), st.sampled_from([(b"", 0), (b" KiB", 10), (b" MiB", 20)]))
def test_each_spelling_of_a_size_reads_the_same(tmp_path_factory, key, count, unit):
    (user,) = users(tmp_path_factory, HEAD + b"%s: \t%d%s\n" % (key, count, unit[0]))
    assert user.memory == count << unit[1]


@given(KEYS, st.binary() | st.integers().map(lambda number: b"%d KiB" % number))
def test_any_value_gives_a_possible_size_or_none(tmp_path_factory, key, value):
    found = users(tmp_path_factory, HEAD + b"%s:\t%s\ndrm-engine-gfx:\t%s\n" % (key, value, value))
    assert all(user.memory is None or 0 < user.memory < 1 << 63 for user in found)
