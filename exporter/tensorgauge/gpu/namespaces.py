"""Whose PIDs a driver hands us, and whether they mean the same in our procfs."""

from dataclasses import dataclass

from packaging.version import InvalidVersion, Version

from tensorgauge.memory.pid_namespaces import HOST_PIDS_ADVICE, PidView

HOST = "host"
EXPORTER = "exporter"


@dataclass(frozen=True)
class DriverPids:
    pid_namespace: str  # Empty if the driver's PIDs may be looked up in our procfs.
    problem: str = ""


def judge_host_pids(view: PidView, driver: str) -> DriverPids:
    """For a driver that gives the host's PIDs to every caller."""
    if view.procfs_is_hosts:
        return DriverPids("")
    if view.on_host:
        return DriverPids(HOST, "--path.procfs is not the host's /proc, so GPU users have no names")
    return DriverPids(
        HOST,
        f"{driver} gives the host's PIDs, which mean nothing in this PID namespace, so those "
        f"GPU users have no names; {HOST_PIDS_ADVICE}, or point --path.procfs at the host's /proc",
    )


def judge_nvidia(view: PidView, driver_version: str) -> DriverPids:
    driver = f"driver {driver_version}"
    if view.on_host:
        return judge_host_pids(view, driver)
    try:
        version = Version(driver_version)
    except InvalidVersion:
        return DriverPids(
            HOST, f"the driver's version is unknown, and so whose PIDs it gives; {HOST_PIDS_ADVICE}"
        )
    if version >= Version("565"):
        hidden = f"{driver} lists only the processes of this PID namespace"
        if view.procfs_is_ours:
            return DriverPids(
                "", f"{hidden}, and the rest is unattributed; to see all, {HOST_PIDS_ADVICE}"
            )
        return DriverPids(
            EXPORTER, f"{hidden}, and --path.procfs shows another; {HOST_PIDS_ADVICE}"
        )
    if version >= Version("535.113") or Version("535.43.24") <= version < Version("535.44"):
        # It translates the list, then looks each entry's memory up among the host's PIDs.
        return DriverPids(
            HOST,
            f"{driver} can't tell a container what its processes hold, so memory is unattributed; "
            f"{HOST_PIDS_ADVICE}, or upgrade to 565 or later",
        )
    return judge_host_pids(view, driver)
