"""Which snapshot folder applies, and what is wrong with it."""

import os
import stat
from typing import NamedTuple

from tensorgauge.core.doctor import Diagnosis, Grade
from tensorgauge.profiler import handover
from tensorgauge.profiles.settings import ProfileSettings

_SHARING = "give it a group that the daemon and the programs share, and mode 2770"


class Folder(NamedTuple):
    path: str
    origin: str  # What chose it.
    exists: bool  # It need not: the first profiler makes it.
    fault: str | None = None  # Why the daemon can't use it, and what to do.
    warning: str | None = None  # It works, but probably not as intended.


def inspect_folder(settings: ProfileSettings) -> Folder:
    if settings.directory:
        path, origin = settings.directory, "profiles.directory"
    elif named := handover.named_folder():
        path, origin = named, handover.FOLDER_VARIABLE
    else:
        path, origin = handover.default_folder(), "the default"
    try:
        if origin == "the default" and (fault := handover.privacy_fault(path)):
            advice = f"remove it, or name another in {handover.FOLDER_VARIABLE}"
            return Folder(path, origin, True, f"{path} {fault}; {advice}")
        mode = os.stat(path).st_mode
        os.scandir(path).close()
        os.stat(os.path.join(path, "."))  # Listing takes one permission, and entering another.
    except FileNotFoundError:
        return Folder(path, origin, False)
    except PermissionError:
        return Folder(path, origin, True, f"{path} is closed to this user; {_SHARING}")
    except OSError as error:
        return Folder(path, origin, True, f"{path} can't be listed: {error.strerror}")
    return Folder(path, origin, True, warning=_sharing_warning(path, mode))


def _sharing_warning(path: str, mode: int) -> str | None:
    if os.name == "posix" and mode & 0o022 and not mode & (stat.S_ISGID | stat.S_IROTH):
        return f"{path} is shared but not setgid, so others' snapshots may be closed; {_SHARING}"
    return None


def check_folder(settings: ProfileSettings) -> Diagnosis:
    """For `tensorgauge doctor`."""
    folder = inspect_folder(settings)
    if trouble := folder.fault or folder.warning:
        return Diagnosis(Grade.FAIL if folder.fault else Grade.WARN, trouble)
    state = "can be read" if folder.exists else "will be made by the first profiled program"
    return Diagnosis(Grade.OK, f"{folder.path} ({folder.origin}) {state}")
