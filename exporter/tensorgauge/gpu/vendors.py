"""The table of GPU vendors."""

from typing import NamedTuple


class Vendor(NamedTuple):
    """How to notice a vendor's GPUs. `gpu/NAME/backend.py` has the BACKEND that reads them."""

    pci_id: int
    library: str


VENDORS = {
    "nvidia": Vendor(0x10DE, "libnvidia-ml.so.1"),
    "amd": Vendor(0x1002, "libamd_smi.so"),
}
