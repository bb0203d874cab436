import re
from collections.abc import Callable, Collection, Iterator
from functools import cached_property

from tensorgauge.scan.reading.python import imported_names
from tensorgauge.scan.roles import folder_of, folders_above, names_nvidia, role_of

_IMPORT = re.compile(r"\n(?:from[ \t]+([\w.]+)[ \t]+)?import[ \t]+(\([^()]{0,9000}\)|[^\n;]*)")
_SIDE_SCRIPT = re.compile(r"(?:^|/)(?:tools|scripts|utils)/|export|convert|profil|monitor")
_MAX_MODULES = 500


class Modules:
    """Knows which Python modules a repository provides, and which load as soon as it is used."""

    def __init__(self, paths: Collection[str], read: Callable[[str], str]) -> None:
        self._paths = {path for path in paths if path.endswith(".py")}
        self._read = read
        packages = {folder_of(path) for path in self._paths if path.endswith("/__init__.py")}
        self._packages = packages
        self._top_packages = [
            package
            for package in packages
            if packages.isdisjoint(folders_above(package)) and not role_of(f"{package}_")
        ]
        self._own = {name.split("/")[-2] for name in self._top_packages if name.count("/") <= 2}

    def provides(self, module: str, importer: str) -> bool:
        """Whether `import module` there finds the repository's own code."""
        folder = folder_of(importer)
        sibling = f"{folder}{module}.py"
        is_beside = folder not in self._packages and sibling != importer and sibling in self._paths
        is_inside = any(
            top.endswith(f"/{module}/") and importer.startswith(top) for top in self._top_packages
        )
        return is_beside or is_inside or module in self._own

    def loads_at_start(self, path: str) -> bool:
        # Without packages, nothing tells a program from its modules.
        return (not self._top_packages and self._is_main_script(path)) or path in self._loaded

    def _is_main_script(self, path: str) -> bool:
        return not (role_of(path) or names_nvidia(path) or _SIDE_SCRIPT.search(path))

    @cached_property
    def _loaded(self) -> set[str]:
        """Follows unindented imports from each top package, and from the scripts at the root."""
        starts = [
            f"{top}{name}.py" for top in self._top_packages for name in ("__init__", "__main__")
        ]
        starts += [path for path in self._paths if "/" not in path and self._is_main_script(path)]
        queue = sorted(self._paths.intersection(starts))
        loaded = set(queue)
        for count, path in enumerate(queue):
            if count == _MAX_MODULES:
                break
            for module in self._imports(path):
                if module in self._paths and module not in loaded:
                    loaded.add(module)
                    queue.append(module)
        return loaded

    def _imports(self, path: str) -> Iterator[str]:
        roots = sorted({"", *map(folder_of, self._top_packages)})[:8]
        for origin, names in _IMPORT.findall("\n" + self._read(path)):
            dots = len(origin) - len(origin.lstrip("."))
            bases = folders_above(path)[dots - 1 : dots] if dots else roots
            for name, _ in imported_names(names):
                parts = list(filter(None, f"{origin}.{name}".split(".")))
                for stem in (
                    b + "/".join(parts[:n]) for b in bases for n in range(1, len(parts) + 1)
                ):
                    yield from (f"{stem}.py", f"{stem}/__init__.py")
