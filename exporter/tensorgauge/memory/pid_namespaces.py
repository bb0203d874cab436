from dataclasses import dataclass
from pathlib import Path

from tensorgauge.core.kernel_files import parse_int, read_fields, read_link, read_text

HOST_PIDS_ADVICE = "run in the host's PID namespace (hostPID: true, or docker run --pid=host)"
_INITIAL_NAMESPACE = "pid:[4026531836]"  # PROC_PID_INIT_INO
_KERNEL_THREAD = 0x00200000  # PF_KTHREAD


@dataclass(frozen=True, kw_only=True)
class PidView:
    """Which PID namespace we run in, and which one our procfs shows."""

    on_host: bool  # We run in the host's PID namespace.
    procfs_is_hosts: bool
    procfs_is_ours: bool


def inspect_pid_namespaces(procfs: Path) -> PidView:
    on_host = read_link("/proc/self/ns/pid") == _INITIAL_NAMESPACE
    # NSpid runs from the namespace of the procfs down to our own. Old kernels have only Pid.
    status = read_fields(procfs / "self/status")
    nested = status.get("NSpid", status.get("Pid", "") if procfs == Path("/proc") else "").split()
    # PID 1's namespace is closed to most readers, but only the host has kernel threads.
    after_name = read_text(procfs / "2/stat").rpartition(")")[2].split()
    flags = parse_int(after_name[6]) if len(after_name) > 6 else None
    is_hosts = (
        bool((flags or 0) & _KERNEL_THREAD)
        or read_link(procfs / "1/ns/pid") == _INITIAL_NAMESPACE
        or (on_host and len(nested) == 1)
    )
    return PidView(
        on_host=on_host,
        procfs_is_hosts=is_hosts,
        procfs_is_ours=is_hosts if on_host else len(nested) == 1,
    )
