import json
import os

import pytest

from tests.support.daemon import run_cli


@pytest.fixture
def scan(tmp_path):
    def scan(content):
        (tmp_path / "code.txt").write_bytes(
            content.encode() if isinstance(content, str) else content
        )
        done = run_cli("scan", tmp_path, "--ruleset=classic", "--format=json")
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return scan


LINES = [
    ("torch.cuda.is_available ()", "AMD_M01", "low"),
    ("# pynvidia_smi and nvidia-smi", "AMD_M02", "critical"),
    ("MY_CUDA_VISIBLE_DEVICES", "AMD_M03", "high"),
    ("torch.cuda.amp.GradScaler", "AMD_M04", "high"),
    ("x.half ()", "AMD_M05", "medium"),
    ("dtype =\n torch.float16", "AMD_M05", "medium"),
    ("torch.backends.cudnn.enabled", "AMD_M06", "medium"),
    ("from\n flash_attn_3", "AMD_M07", "high"),
    ("torch.cuda.max_memory_reserved (0)", "AMD_M08", "low"),
    ("device = 'cuda'", "AMD_M09", "low"),
    ("load_in_4bit = True", "AMD_M10", "critical"),
    ("BitsAndBytesConfig", "AMD_M10", "critical"),
]
NEAR_MISSES = "device='cuda:0' device=\"cuda' NVIDIA-SMI torch.cuda.memory_reserved() x.half(1)"


@pytest.mark.parametrize(("encoding", "line_end"), [("utf-8", "\n"), ("utf-16", "\r\n")])
def test_each_rule_matches_once_on_the_line_where_it_starts(scan, encoding, line_end):
    text, expected = "", []
    for source, rule, severity in LINES:
        expected.append((text.count("\n") + 1, rule, severity))
        text += source + "\n"
    report = scan((text + NEAR_MISSES).replace("\n", line_end).encode(encoding))
    assert [(f["line"], f["id"], f["severity"]) for f in report["findings"]] == expected
    assert report["total_cuda_patterns_found"] == len(LINES)


@pytest.mark.parametrize(
    ("text", "score", "label"),
    [
        ("CUDA_VISIBLE_DEVICES\n", 90, "Fully ROCm Ready"),
        ("CUDA_VISIBLE_DEVICES device='cuda'\n", 89, "Mostly Compatible"),
        ("CUDA_VISIBLE_DEVICES\n" * 3, 70, "Mostly Compatible"),
        ("CUDA_VISIBLE_DEVICES\n" * 5, 50, "Needs Migration Work"),
        ("x.half()\n" * 17, 49, "CUDA-Specific Codebase"),
        ("nvidia-smi\n" * 6, 0, "CUDA-Specific Codebase"),
    ],
)
def test_score_and_label(scan, text, score, label):
    report = scan(text)
    assert (report["compatibility_score"], report["compatibility_label"]) == (score, label)


def test_a_snippet_has_two_lines_either_side(scan):
    (finding,) = scan("1\n2\n3\nnvidia-smi\n5\n6\n7\n")["findings"]
    assert (finding["file"], finding["code_snippet"]) == ("code.txt", "2\n3\nnvidia-smi\n5\n6")


def test_a_tree_with_nothing_readable_has_no_score(scan, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "link").symlink_to(__file__)
    report = scan(b"\x7fELF\2\1\1\0\0\0\0\0nvidia-smi")
    assert report["compatibility_score"] is None
    assert report["files_skipped"] == {"binary": 1, "link": 1, "special": 1}


@pytest.mark.parametrize("name", ["absent", ""])
def test_a_missing_or_empty_folder_is_an_error(tmp_path, name):
    done = run_cli("scan", tmp_path / name)
    assert (done.returncode, done.stdout) == (2, "")
    assert str(tmp_path) in done.stderr
