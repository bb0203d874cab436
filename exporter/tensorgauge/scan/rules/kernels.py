"""Device code that assumes NVIDIA's instruction set or its warps of 32 lanes."""

import re

from tensorgauge.scan.checks import Calls, Hit, Words
from tensorgauge.scan.reading.c import CFile
from tensorgauge.scan.reading.kinds import PYTHON, C
from tensorgauge.scan.rules.declaration import Rule, cu, py
from tensorgauge.scan.rules.ptx import is_ptx
from tensorgauge.scan.rules.sources import HIP_DOCS

NARROW_MASK = "AMD_K02"  # Void where a port has its own version of the functions.

_WAVE64 = "gfx9"
_SYNC_CALLS = (
    "__shfl_sync __shfl_up_sync __shfl_down_sync __shfl_xor_sync __ballot_sync __any_sync "
    "__all_sync __match_any_sync __match_all_sync __reduce_add_sync __reduce_min_sync "
    "__reduce_max_sync"
)
_CALL = r"\s{0,9}\("
_INT32 = r"(?:unsigned(?:\s+int)?|u?int(?:32_t)?)"
_NARROW_MASK = re.compile(
    rf"(?i)0x[0-9a-f]{{1,8}}u?|[~-]?\d{{1,10}}u?|UINT(?:32)?_MAX|\(?{_INT32}\)?\s*\(?\s*[~-]?\w+\)?"
    rf"|static_cast<{_INT32}>.*"
)
_WARP_NAMES = (
    "WARP_SIZE WARPSIZE WARP_WIDTH WARP_THREADS THREADS_PER_WARP warp_size warpSize WarpSize "
    "kWarp WARP warpsize threads_per_warp ThreadsPerWarp"
)


def _holds_ptx(hit: Hit) -> bool:
    start = hit.end
    template = hit.file.text[start : start + 600].partition(");")[0]
    if isinstance(hit.file, CFile) and (name := re.match(r"\s*(\w+)", template)):
        template = hit.file.string_macros.get(name[1], "") + template
    return is_ptx(" ".join(re.findall(r'"([^"]*)(?:"|$)', template)))


def _has_narrow_mask(hit: Hit) -> bool | str:
    """For a macro that this file does not define, its name, so that the headers are asked."""
    file = hit.file
    assert isinstance(file, CFile)
    mask = file.expand(next(iter(file.arguments(hit.start)), ""))
    return bool(_NARROW_MASK.fullmatch(mask)) or (mask.isidentifier() and mask)


def _keeps_32_lanes(hit: Hit) -> bool:
    before = hit.before
    if re.search(
        rf"(?<!long )\b{_INT32}\s+(?:const\s+)?\w+\s*=\s*$|__(?:popc|ffs|clz|brev)\s*\(\s*$", before
    ):
        return True
    variable = re.search(r"(\w+)\s*=\s*$", before)
    following = hit.file.text[hit.end : hit.end + 400]
    return bool(variable and re.search(rf"__popc\s*\(\s*{variable[1]}\b", following))


def _launches_from_kernel(hit: Hit) -> bool:
    """Whether the latest device function before it is still open."""
    window = hit.file.bare[max(hit.start - 4000, 0) : hit.start]
    start = max(window.rfind("__global__"), window.rfind("__device__"))
    signature, brace, body = window[start:].partition("{")
    if start < 0 or not brace or ";" in signature or "\n#el" in body:
        return False
    depth = 1
    for mark in re.findall("[{}]", body):
        depth += 1 if mark == "{" else -1
        if not depth:
            return False
    return True


def _is_spin_lock(hit: Hit) -> bool:
    return bool(re.search(r"\bwhile\s*\(\s*!?\s*$", hit.before))


RULES = (
    Rule(
        id="AMD_K01",
        title="Inline PTX",
        severity="critical",
        effort="rewrite",
        description="PTX is NVIDIA's instruction set, and does not compile for AMD.",
        rocm_fix="Under `#ifdef __HIP_PLATFORM_AMD__`, use an intrinsic or an AMDGCN built-in.",
        source="https://github.com/ROCm/hip/issues/3285",
        checks=(
            Calls(
                C,
                "asm __asm __asm__",
                then=r"[\s\\]{0,40}(?:(?:__)?volatile(?:__)?[\s\\]{0,40})?\(",
                when=_holds_ptx,
            ),
            Words(PYTHON, "asm(", then=r'(?=\s{0,40}\\?")', zone="string", when=_holds_ptx),
            Words(
                PYTHON,
                "volatile",
                then=r'\s?\((?=\s{0,40}\\?")',
                after=r"\basm\s+",
                zone="string",
                when=_holds_ptx,
            ),
        ),
        matches=(
            cu('asm volatile("mov.u32 %0, %laneid;" : "=r"(lane));'),
            cu('#define ASM asm volatile\nASM("bar.sync 0;");'),
            py("KERNEL = '''asm(\"brev.b32 %0, %1;\");'''"),
        ),
        ignores=(
            cu('asm volatile("pause" ::: "memory");'),
            cu('asm("v_mov_b32 %0, %1" : "=v"(a) : "v"(b));'),
        ),
    ),
    Rule(
        id=NARROW_MASK,
        title="32-bit lane mask",
        severity="high",
        effort="edit",
        description=(
            "HIP's `_sync` functions assert that the mask has 64 bits, on GPUs with 32 lanes too."
        ),
        rocm_fix="Pass a 64-bit mask on AMD, such as `~0ull`.",
        source="https://github.com/ROCm/hip/issues/3667",
        checks=(Calls(C, _SYNC_CALLS, then=_CALL, when=_has_narrow_mask),),
        matches=(
            cu("v += __shfl_down_sync(0xffffffff, v, 8);"),
            cu("#define ALL 0xffffffffu\nv = __shfl_xor_sync(ALL, v, 1);"),
        ),
        ignores=(
            cu("v += __shfl_down_sync(0xffffffffffffffffull, v, 8);"),
            cu("v = __shfl_sync(__activemask(), v, 0);"),
        ),
    ),
    Rule(
        id="AMD_K03",
        title="Ballot kept in 32 bits",
        severity="high",
        effort="edit",
        description="With 64 lanes, the votes of lanes 32 to 63 are lost without a warning.",
        rocm_fix="Keep the result in a `uint64_t`, and count it with `__popcll`.",
        source="https://github.com/ORNL/HeCBench/issues/167",
        checks=(
            Calls(
                C,
                "__ballot __ballot_sync __activemask",
                then=_CALL,
                when=_keeps_32_lanes,
                targets=_WAVE64,
            ),
        ),
        matches=(cu("unsigned votes = __ballot(ready);"), cu("int n = __popc(__ballot(ready));")),
        ignores=(cu("unsigned long long votes = __ballot(ready);"),),
    ),
    Rule(
        id="AMD_K04",
        title="Warp width fixed at 32",
        severity="medium",
        effort="review",
        description=(
            "Instinct GPUs have 64 lanes and Radeon GPUs 32. Some kernels don't mind; others give "
            "wrong sums."
        ),
        rocm_fix="Set the width for each target, and test reductions with 64 lanes.",
        source="https://github.com/ORNL/HeCBench/issues/171",
        checks=(
            Words(
                C,
                _WARP_NAMES,
                then=r"[ \t]{0,40}[={( \t][ \t(]{0,40}32[uU]?\b",
                inside_word=True,
                targets=_WAVE64,
            ),
            Words(
                C,
                "threadIdx.x",
                then=r"\)?\s{0,9}(?:%\s?32|&\s?(?:31|0x1[fF])|/\s?32|>>\s?5)[uU]?\b",
                targets=_WAVE64,
            ),
        ),
        matches=(cu("constexpr int kWarpSize = 32;"), cu("int lane = threadIdx.x & 31;")),
        ignores=(cu("#ifdef USE_ROCM\n#define WARP_SIZE 64\n#else\n#define WARP_SIZE 32\n#endif"),),
    ),
    Rule(
        id="AMD_K05",
        title="warpSize as a constant",
        severity="medium",
        effort="edit",
        description=(
            "From ROCm 7 `warpSize` is no constant expression, and `__AMDGCN_WAVEFRONT_SIZE` is "
            "deprecated."
        ),
        rocm_fix="Define a constant for each architecture, as under `#ifdef __GFX9__`.",
        source="https://github.com/state-spaces/mamba/pull/831",
        checks=(
            Words(
                C,
                "warpSize",
                then=r"(?!\w|\s{0,9}=(?!=))",
                after=r"(?:\bconstexpr\b[^;(]*=|__shared__[^;]*\[|static_assert\()[^;]*(?<![.>])",
            ),
            Words(C, "__AMDGCN_WAVEFRONT_SIZE", then=""),
        ),
        matches=(
            cu("__shared__ float sums[1024 / warpSize];"),
            cu("constexpr int kLanes = __AMDGCN_WAVEFRONT_SIZE;"),
        ),
        ignores=(cu("int lane = threadIdx.x % warpSize;"),),
    ),
    Rule(
        id="AMD_K06",
        title="Launch chevrons split by a space",
        severity="medium",
        effort="edit",
        description="nvcc accepts `<< <`, but torch's translation and hipcc do not.",
        rocm_fix="Write `<<<` and `>>>` without spaces.",
        source="https://github.com/rmurai0610/diff-gaussian-rasterization-w-pose/pull/4",
        checks=(Words(C, ("<< <", "< <<"), then=r"[^;]{1,300}?>\s?>\s?>"),),
        matches=(cu("draw << <grid, block >> > (image);"),),
        ignores=(cu("draw<<<grid, block>>>(image);"),),
    ),
    Rule(
        id="AMD_K07",
        title="Kernel launched from a kernel",
        severity="critical",
        effort="rewrite",
        description="HIP has no dynamic parallelism.",
        rocm_fix="Launch from the host, or fold the child's work into the parent.",
        source=f"{HIP_DOCS}/how-to/faq.md",
        checks=(Words(C, "<<<", then="(?!<)", when=_launches_from_kernel),),
        matches=(cu("__global__ void parent() {\n  child<<<1, 32>>>();\n}"),),
        ignores=(cu("__global__ void child() {}\nvoid host() { child<<<1, 32>>>(); }"),),
    ),
    Rule(
        id="AMD_K08",
        title="Reliance on independent thread scheduling",
        severity="medium",
        effort="review",
        description=(
            "The lanes of an AMD wavefront move in step, so one that spins on a lock can starve "
            "the holder."
        ),
        rocm_fix="Let one lane take the lock for its wavefront, or do without the lock.",
        source=f"{HIP_DOCS}/how-to/faq.md",
        checks=(Words(C, "atomicCAS atomicExch", then=_CALL, when=_is_spin_lock),),
        matches=(cu("while (atomicCAS(lock, 0, 1) != 0) {}"),),
        ignores=(cu("old = atomicCAS(address, assumed, sum);"),),
    ),
    Rule(
        id="AMD_K09",
        title="__launch_bounds__ with two arguments",
        severity="low",
        effort="review",
        description="In HIP the second is warps per execution unit, not blocks per multiprocessor.",
        rocm_fix="Convert the second argument for AMD, or drop it there.",
        source=f"{HIP_DOCS}/reference/kernel_language.rst",
        checks=(
            Words(
                C,
                "__launch_bounds__",
                then=_CALL,
                when=lambda hit: len(hit.file.arguments(hit.start)) > 1,
            ),
        ),
        matches=(cu("__global__ void __launch_bounds__(256, 2) run() {}"),),
        ignores=(cu("__global__ void __launch_bounds__(min(256, N)) run() {}"),),
    ),
    Rule(
        id="AMD_K10",
        title="__CUDA_ARCH__ or CUDA_VERSION gate",
        severity="low",
        effort="review",
        description=(
            "HIP leaves `__CUDA_ARCH__` undefined, and its version numbers are not CUDA's, so AMD "
            "may get the slow branch or none."
        ),
        rocm_fix="Add an explicit `USE_ROCM` branch.",
        source=f"{HIP_DOCS}/how-to/hip_porting_guide.md",
        checks=(
            Words(
                C,
                "__CUDA_ARCH__ CUDA_VERSION CUDART_VERSION",
                after=r"^\s*#\s*(?:el)?if.*",
                unless="ROCM|HIP",
                once=True,
            ),
        ),
        matches=(cu("#if __CUDA_ARCH__ >= 800\nfast();\n#endif"),),
        ignores=(cu("#if defined(USE_ROCM) || __CUDA_ARCH__ >= 800\nfast();\n#endif"),),
    ),
)
