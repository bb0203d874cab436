import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping

from tensorgauge.scan.build import Build
from tensorgauge.scan.model import FileResult, Match, Reach
from tensorgauge.scan.modules import Modules
from tensorgauge.scan.reading.kinds import CUDA_SUFFIXES, MANIFESTS
from tensorgauge.scan.records import Severity
from tensorgauge.scan.roles import folder_of, role_of
from tensorgauge.scan.rules.builds import UNTRANSLATED
from tensorgauge.scan.rules.kernels import NARROW_MASK

# A construct in fewer than one source file in this many may be one feature among others.
_FEATURE_RATIO = 20
_VARIANT = re.compile(r"(?i)cuda|gpu|nvidia|trt|tensorrt|cu\d\d|optional|extra|jetson")


class Project:
    """Weighs each file's matches against the whole repository: does an AMD build need that code?"""

    def __init__(self, files: Mapping[str, FileResult], read: Callable[[str], str]) -> None:
        self._files = files
        self._roles = {path: role_of(path) for path in files}
        sources = [
            path
            for path, result in files.items()
            if result.kind in ("python", "c", "notebook") and not path.endswith("setup.py")
        ]
        self._promote_examples(sources)
        self._product = [path for path in sources if not self._roles[path]]
        self.build = Build(files, self._product)
        self._modules = Modules(files, read)
        self._native = sum(files[path].kind == "c" for path in self._product)
        self._manifests = sum(
            result.kind in MANIFESTS or path.endswith("setup.py") for path, result in files.items()
        )
        self._spread = Counter(
            rule
            for path, result in files.items()
            if result.matches and not self._roles[path]
            for rule in {match.rule for match in self._live(path) if not match.guard}
        )

    def _promote_examples(self, sources: list[str]) -> None:
        """In a collection of samples, the samples are the product."""
        roles = Counter(self._roles[path] for path in sources)
        if roles["examples"] >= max(_FEATURE_RATIO, 10 * roles[None]):
            self._roles = {p: None if r == "examples" else r for p, r in self._roles.items()}

    def judge(self) -> Iterator[tuple[str, Match, Severity, Reach]]:
        reported_folders = set()
        for path, result in self._files.items():
            for match in self._live(path) if result.matches else ():
                severity = match.severity
                if match.rule == UNTRANSLATED:
                    folder = folder_of(path)
                    if match.guard or folder in reported_folders or self._is_translated():
                        continue
                    reported_folders.add(folder)
                    yield path, match, severity, self._untranslated_reach(path)
                elif match.guard == "vendor":
                    yield path, match, "info", "guarded"
                elif match.guard:
                    yield path, match, "info" if severity == "info" else "low", "optional"
                else:
                    yield path, match, severity, self._reach(path, match)

    def _live(self, path: str) -> Iterator[Match]:
        for match in self._files[path].matches:
            if match.module and self._modules.provides(match.module, path):
                continue
            if match.rule == NARROW_MASK and self.build.has_sync_shim:
                continue
            if not match.macro or match.macro in self.build.masks:
                yield match

    def _is_translated(self) -> bool:
        return bool(self.build.hip_builds or self.build.hip_guards)

    def _untranslated_reach(self, path: str) -> Reach:
        if role := self._roles[path]:
            return role if self._product else "required"
        is_kernel = path.endswith(CUDA_SUFFIXES) or not self._is_rare(self._native)
        return self._native_reach(path) if is_kernel else "feature"

    def _reach(self, path: str, match: Match) -> Reach:
        kind, role = self._files[path].kind, self._roles[path]
        is_deployment = kind in ("docker", "yaml") and not _is_conda_file(path)
        if role == "deployment" or (is_deployment and not role):
            return "deployment" if self._product else "required"
        if role:
            return role
        if kind == "c":
            reach = self._native_reach(path)
            # A port's own conditions often rest on macros that another header defines.
            may_be_skipped = match.is_conditional and self.build.hip_builds
            is_unconfirmed = may_be_skipped or self.build.has_passed_over(path)
            return "unconfirmed" if reach == "required" and is_unconfirmed else reach
        if kind in ("cmake", "make") or path.endswith("setup.py"):
            is_elsewhere = "/" in path and path not in self.build.hip_builds
            is_bypassed = match.is_conditional or is_elsewhere
            return "nvidia_only" if self.build.hip_builds and is_bypassed else "required"
        if kind in MANIFESTS or kind == "yaml":
            return self._manifest_reach(path)
        return self._program_reach(path, match)

    def _native_reach(self, path: str) -> Reach:
        if self.build.leaves_out(path):
            return "nvidia_only"
        # torch compiles these for the GPU at hand, and only when their feature is first used.
        return "feature" if self.build.is_jit_only and self._is_rare(self._native) else "required"

    def _manifest_reach(self, path: str) -> Reach:
        installs = self.build.rocm_installs
        if any(
            folder_of(other) == folder_of(path) and self._files[other].kind in (*MANIFESTS, "yaml")
            for other in installs
        ):
            return "nvidia_only"
        if self._manifests > 1 and _VARIANT.search(path.rpartition("/")[2]):
            return "feature"
        is_nested = folder_of(path) not in ("", "requirements/")
        has_own = any(
            name in self._files for name in ("pyproject.toml", "setup.py", "requirements.txt")
        )
        return "feature" if is_nested and has_own else "required"

    def _program_reach(self, path: str, match: Match) -> Reach:
        if not self._is_rare(1):
            return "required"
        is_module = self._files[path].kind == "python" and not match.is_conditional
        if is_module and self._modules.loads_at_start(path):
            return "required"
        if self.build.hip_builds or self.build.rocm_modules:
            return "nvidia_only"  # The program chooses its backend when it runs.
        return "feature" if self._is_rare(self._spread[match.rule]) else "required"

    def _is_rare(self, files: int) -> bool:
        return files * _FEATURE_RATIO < len(self._product)


def _is_conda_file(path: str) -> bool:
    return bool(re.search(r"(?i)(?:^|/)[^/]*(?:environment|conda|\benv\b)[^/]*$", path))
