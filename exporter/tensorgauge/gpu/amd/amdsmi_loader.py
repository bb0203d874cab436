"""Finds amdsmi bindings that fit the installed library."""

import ctypes
import importlib
import importlib.util
import os
import sys
from typing import Any

from tensorgauge.gpu.presence import rocm_root
from tensorgauge.text import safe_message

_STATUSES = {10: "permission denied", 34: "the amdgpu driver is not loaded"}


class UnusableError(Exception):
    pass


def load() -> Any:
    """The initialised module. ROCm's own copy comes first, as it was made with the library."""
    root = rocm_root()
    os.environ["ROCM_PATH"] = str(root)  # Bindings before 6.4 look nowhere else.
    # Otherwise it takes locks in /dev/shm, and a child that hangs would stall every ROCm program
    # that asks about a GPU. We only read.
    os.environ.setdefault("RSMI_MUTEX_THREAD_ONLY", "1")
    own = root / "share/amd_smi"
    problems = []
    if (own / "amdsmi").is_dir():
        sys.path.insert(0, str(own))
        try:
            return _start(check_layout=False)
        except UnusableError as error:
            problems.append(f"{own}: {error}")
        finally:
            sys.path.remove(str(own))
        for name in [name for name in sys.modules if name.partition(".")[0] == "amdsmi"]:
            del sys.modules[name]
    if importlib.util.find_spec("amdsmi"):
        try:
            return _start(check_layout=True)
        except UnusableError as error:
            problems.append(str(error))
    raise UnusableError("; ".join(problems) or "its Python bindings are not installed")


def _start(check_layout: bool) -> Any:
    try:
        # No library is a KeyError here, and one missing symbol an AttributeError.
        amdsmi = importlib.import_module("amdsmi")
        if check_layout:
            _require_same_layout(amdsmi)
        amdsmi.amdsmi_init()
    except UnusableError:
        raise
    except Exception as error:
        cause = _STATUSES.get(getattr(error, "err_code", 0), f"{type(error).__name__}: {error}")
        raise UnusableError(safe_message(cause)) from None
    return amdsmi


def _require_same_layout(amdsmi: Any) -> None:
    """Bindings of another release can find every symbol, and then misread every record."""
    try:
        version = tuple(amdsmi.amdsmi_get_lib_version().values())[:2]
    except amdsmi.AmdSmiException:
        return
    # The power record has had another size in each generation: ROCm 6.2 and 6.3 (libraries 24.6
    # to 25.1), 6.4 (25.3 to 25.5) and 7 (26).
    generations = {68: ((24, 6), (25, 2)), 40: ((25, 2), (26,)), 192: ((26,), (27,))}
    record = ctypes.sizeof(amdsmi.amdsmi_wrapper.amdsmi_power_info_t)
    oldest, too_new = generations.get(record, ((26,), (1000,)))
    if not oldest <= version < too_new:
        library = ".".join(map(str, version))
        raise UnusableError(f"bindings {amdsmi.__version__} don't fit library {library}")
