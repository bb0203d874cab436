"""The score and the blockers, which take evidence from the whole repository."""

import pytest

from tensorgauge.core.errors import InputError

TRT = "import tensorrt\n"
PTX = '__device__ void f() { asm("membar.gl;"); }\n'
KERNEL = "__global__ void fill(float* x) { *x = 1; }\n"
TORCH_BUILD = 'from setuptools import setup\nCUDAExtension("k", ["k.cu"])\n'
HIP_CMAKE = "if(USE_HIP)\n  enable_language(HIP)\nendif()\n"
LIBRARY = {"lib/__init__.py": "from . import core\n"} | {f"lib/m{n}.py": "" for n in range(40)}


def reach(report, rule):
    (found,) = {finding.reach for finding in report.findings if finding.id == rule}
    return found


def test_the_score_rises_with_each_step_of_a_port(scan_files):
    files = {
        "k.cu": PTX + "int v = __shfl_sync(0xffffffff, 1, 0);\n",
        "setup.py": TORCH_BUILD + 'flags = ["--use_fast_math"]\n',
        "requirements.txt": "torch==2.4.1+cu121\n",
        "train.py": TRT,
    }
    steps = [
        {},
        {"requirements.txt": "torch\n"},
        {"setup.py": files["setup.py"] + "if torch.version.hip:\n    macros = []\n"},
        {"setup.py": TORCH_BUILD + 'flags = [] if torch.version.hip else ["--use_fast_math"]\n'},
        {"train.py": f"if torch.version.cuda:\n    {TRT}"},
        {"k.cu": PTX},
        {"k.cu": f"#ifndef USE_ROCM\n{PTX}#endif\n"},
    ]
    reports = [scan_files(files := files | step) for step in steps]
    scores = [report.compatibility_score for report in reports]
    assert scores == sorted(set(scores))
    assert [report.compatibility_label == "No Known Blockers" for report in reports].index(
        True
    ) == 6
    assert (reports[0].rocm_build_path, reports[2].rocm_build_path) == (False, True)
    assert (reports[0].blockers, reports[-1].blockers, scores[-1]) == (5, 0, 100)


def test_the_score_does_not_saturate(scan_files):
    text = TRT + "import pycuda, cutlass, cudf, tinycudann\n"
    trees = [{f"m{n}.py": text for n in range(count)} for count in (1, 10, 200)]
    small, medium, large = (scan_files(tree).compatibility_score for tree in trees)
    assert small > medium > large > 1


@pytest.mark.parametrize(
    ("build", "severity"),
    [({}, "low"), ({"setup.py": TORCH_BUILD}, "low"), ({"Makefile": "CC = $(NVCC)\n"}, "medium")],
)
def test_cuda_sources_with_no_hip_build_never_earn_the_top_label(scan_files, build, severity):
    report = scan_files(LIBRARY | {"k.cu": KERNEL} | build)
    assert [(finding.id, finding.severity) for finding in report.findings] == [
        ("AMD_B01", severity)
    ]
    assert report.compatibility_label == "Mostly Compatible"


@pytest.mark.parametrize(
    "mention",
    [
        "# torch.version.hip",
        "assert not torch.version.hip",
        "if torch.version.hip:\n    raise OSError",
    ],
)
def test_a_mention_or_a_refusal_of_rocm_is_no_build_path(scan_files, mention):
    assert scan_files({"k.cu": KERNEL, "setup.py": TORCH_BUILD + mention}).rocm_build_path is False


@pytest.mark.parametrize(
    ("listing", "expected"),
    [
        ("add_library(a a.cu b.cu)", "required"),
        ("file(GLOB SOURCES *.cu)", "required"),
        ("add_library(a a.cu)\nif(NOT USE_HIP)\n  add_library(b b.cu)\nendif()", "nvidia_only"),
        ("set(S a.cu b.cu)\nif(USE_HIP)\n  list(REMOVE_ITEM S b.cu)\nendif()", "nvidia_only"),
        ("set(S a.cu b.cu)\nif(NOT USE_HIP)\n  list(REMOVE_ITEM S b.cu)\nendif()", "required"),
    ],
)
def test_only_what_the_hip_build_compiles_can_block_it(scan_files, listing, expected):
    report = scan_files({"CMakeLists.txt": HIP_CMAKE + listing, "a.cu": KERNEL, "b.cu": PTX})
    assert reach(report, "AMD_K01") == expected


def test_a_kernel_that_a_port_has_passed_over_is_no_blocker_but_denies_the_top_label(scan_files):
    ported = {f"k{n}.hip": KERNEL for n in range(8)}
    report = scan_files(ported | {"CMakeLists.txt": HIP_CMAKE, "b.cu": PTX})
    assert (reach(report, "AMD_K01"), report.blockers) == ("unconfirmed", 0)
    assert report.compatibility_label == "Mostly Compatible"


def test_a_port_may_define_the_intrinsics_itself(scan_files):
    shim = "#include <hip/hip_runtime.h>\n#define __shfl_sync(m, v, l) __shfl(v, l)\n"
    assert not scan_files({"a.h": "v = __shfl_sync(0xffffffff, v, 0);", "shim.h": shim}).findings


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"lib/core.py": TRT}, "required"),
        ({"main.py": TRT}, "required"),
        ({"lib/core.py": f"def export():\n    {TRT}"}, "feature"),
        ({"lib/plugin.py": TRT}, "feature"),
        ({f"lib/plugin{n}.py": TRT for n in range(5)}, "required"),
        ({"lib/plugin.py": TRT, "lib/rocm.py": ""}, "nvidia_only"),
        ({"tests/a.py": TRT}, "tests"),
        ({"examples/a.py": TRT}, "examples"),
        ({"third_party/x/a.py": TRT}, "vendored"),
        ({"Dockerfile": "RUN pip install tensorrt"}, "deployment"),
        ({"requirements.txt": "tensorrt"}, "required"),
        ({"requirements.txt": "torch", "requirements-gpu.txt": "tensorrt"}, "feature"),
    ],
)
def test_a_blocker_is_in_code_that_the_program_needs(scan_files, files, expected):
    report = scan_files(LIBRARY | files)
    assert reach(report, "AMD_L01") == expected
    assert bool(report.blockers) == (report.compatibility_score < 90) == (expected == "required")
    assert report.compatibility_score < 100


def test_deployment_files_are_the_product_where_there_is_no_other(scan_files):
    assert scan_files({"pod.yaml": "nvidia.com/gpu: 1"}).blockers == 1


def test_a_repository_s_own_module_is_no_dependency(scan_files):
    assert not scan_files({"apex/__init__.py": "", "train.py": "import apex"}).findings
    assert scan_files({"lib/__init__.py": "", "lib/tensorrt.py": TRT}).findings


def test_work_is_grouped_by_effort(scan_files):
    report = scan_files({"a.py": TRT + "import pycuda, xformers", "b.py": TRT})
    work = [(one.effort, one.findings, one.blockers, one.files) for one in report.work]
    assert work == [("rewrite", 3, 3, 2), ("swap", 1, 0, 1)]


def test_a_tree_of_other_kinds_has_no_score(scan_files):
    report = scan_files({"README.md": TRT, "main.rs": "", "LICENSE": "text", "a.py": b"\0\0\1"})
    assert (report.compatibility_score, report.compatibility_label) == (None, None)
    assert report.files_skipped == {"binary": 1, "other_kind": 3}
    assert "No score" in report.warnings[0]


def test_an_empty_folder_is_an_error(scan_files):
    with pytest.raises(InputError, match="has no files"):
        scan_files({})
