import functools
import os
from dataclasses import dataclass
from pathlib import Path

from tensorgauge.core.errors import Reason
from tensorgauge.core.kernel_files import list_names, read_bytes, read_int, read_link
from tensorgauge.gpu.records import DriverFailure
from tensorgauge.gpu.vendors import VENDORS

_GPU_CLASSES = (0x03, 0x12)  # Display controller, processing accelerator.
# A GPU with one of these is a guest's, or has no interface that we could read.
_OTHER_DRIVERS = ("vfio-pci", "pci-stub", "pciback", "nouveau", "nova-core", "radeon")
_LINKER_CACHE = "/etc/ld.so.cache"
_LINKER_FOLDERS = ("/usr/lib", "/usr/lib64", "/usr/lib/{}-linux-gnu", "/usr/lib/wsl/lib")


@dataclass(frozen=True, kw_only=True)
class Presence:
    """Signs of a vendor on this machine, from files alone. No child is started without one."""

    gpus: frozenset[str] = frozenset()  # What the kernel knows of.
    library: str = ""

    def __bool__(self) -> bool:
        return bool(self.gpus or self.library)

    def explains(self, reason: Reason) -> bool:
        """One image often serves nodes with GPUs and without, so a library promises nothing."""
        return not self.gpus and reason in (DriverFailure.NO_DRIVER, DriverFailure.NO_LIBRARY)

    def adds_to(self, earlier: "Presence") -> bool:
        return bool(self.gpus - earlier.gpus or (self.library and not earlier.library))


def detect(vendor: str, procfs: Path, sysfs: Path) -> Presence:
    bus = f"{sysfs}/bus/pci/devices"
    gpus = {
        address
        for address in list_names(bus)
        if _gpu_vendor(f"{bus}/{address}") == VENDORS[vendor].pci_id
        and os.path.basename(read_link(f"{bus}/{address}/driver")) not in _OTHER_DRIVERS
    }
    own_folders = []
    if vendor == "nvidia":
        gpus.update(list_names(procfs / "driver/nvidia/gpus"))
    elif vendor == "amd":
        gpus.update(amd_cards(sysfs))
        own_folders.append(str(rocm_root() / "lib"))
    library = _find_library(VENDORS[vendor].library, *own_folders)
    return Presence(gpus=frozenset(gpus), library=library)


def rocm_root() -> Path:
    return Path(os.environ.get("ROCM_HOME") or os.environ.get("ROCM_PATH") or "/opt/rocm")


def amd_cards(sysfs: Path) -> dict[str, Path]:
    """The device folder of each GPU that amdgpu drives, by its card's name."""
    drm = sysfs / "class/drm"
    return {
        card: folder
        for card in list_names(drm)
        if card.removeprefix("card").isdecimal()
        and read_int((folder := drm / card / "device") / "vendor", 16) == VENDORS["amd"].pci_id
        and os.path.basename(read_link(folder / "driver")) not in _OTHER_DRIVERS
    }


@functools.lru_cache(maxsize=4096)  # A server has hundreds of functions, and they don't change.
def _gpu_vendor(folder: str) -> int | None:
    kind = (read_int(f"{folder}/class", 16) or 0) >> 16
    return read_int(f"{folder}/vendor", 16) if kind in _GPU_CLASSES else None


def _find_library(name: str, *first: str) -> str:
    """Looks where the dynamic linker would, without loading it."""
    folders = [*first, *os.environ.get("LD_LIBRARY_PATH", "").replace(";", ":").split(":")]
    folders += [folder.format(os.uname().machine) for folder in _LINKER_FOLDERS]
    for folder in filter(None, folders):
        if os.path.exists(path := os.path.join(folder, name)):
            return os.path.realpath(path)
    try:
        changed = os.stat(_LINKER_CACHE).st_mtime_ns
    except OSError:
        return ""
    return name if _in_linker_cache(name, changed) else ""


@functools.lru_cache(maxsize=4)
def _in_linker_cache(name: str, _changed: int) -> bool:
    return name.encode() + b"\0" in read_bytes(_LINKER_CACHE, 1 << 22)
