"""What a requirement's versions and marker mean, by the rules of Python's packaging.

That library is imported late, as it takes as long as scanning a small repository.
"""

import re

_CLAUSE = re.compile(r"(===?|~=|[<>!]=?|[~^]|^\s*=?)\s*(\d+(?:\.\d+)*)(\.\*)?")
_LINUX = {"sys_platform": "linux", "platform_system": "Linux", "os_name": "posix"}


def allows(versions: str, wanted: str) -> bool:
    """Whether a release could satisfy both. True when in doubt."""
    from packaging.specifiers import InvalidSpecifier, SpecifierSet

    choices = (",".join(map(_as_pip, _CLAUSE.finditer(each))) for each in versions.split("||"))
    try:
        return not all((SpecifierSet(choice) & wanted).is_unsatisfiable() for choice in choices)
    except InvalidSpecifier:
        return True


def _as_pip(clause: re.Match[str]) -> str:
    """Poetry's `^1.2` and `~1.2`, and conda's `=1.2` and `1.2`, each name a series of releases."""
    kept = {"^": r"(?:0\.)*\d+", "~": r"\d+(?:\.\d+)?", "=": ".*", "": ".*"}.get(clause[1].strip())
    series = kept and re.match(kept, clause[2])
    return f"=={series[0]}.*" if series else clause[0]


def applies_to_linux(marker: str) -> bool:
    """With some Python, processor and extra. True when there is no marker, or in doubt."""
    from packaging.markers import Marker

    marker = marker.replace("\\", "").partition(" --")[0]  # Escaped quotes; pip's options.
    machines = (
        {"python_version": f"3.{minor}", "python_full_version": f"3.{minor}.0", "extra": extra}
        | {"platform_machine": processor, **_LINUX}
        for minor in range(6, 16)
        for processor in ("x86_64", "aarch64")
        for extra in ("", *re.findall(r"extra\W+([\w.-]+)", marker)[:5])
    )
    try:
        return not marker or any(map(Marker(marker).evaluate, machines))
    except (ValueError, KeyError, RecursionError):
        return True
