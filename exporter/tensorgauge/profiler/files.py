import contextlib
import json
import os
import re
import stat
import sys
import time

from tensorgauge.profiler import handover

if sys.platform != "win32":
    import fcntl

_OURS = re.compile(r"\.?\d+-\d+-\d+(\.oom)?\.json(\.tmp)?")
_REPORT_LIFETIME = 7 * 86400


class SnapshotFiles:
    """Puts one process's files in the snapshot folder. Any call may raise OSError."""

    def __init__(self, key: str) -> None:
        named = handover.named_folder()
        self.folder = named or handover.default_folder()
        self.snapshot_path = os.path.join(self.folder, key + handover.SNAPSHOT_SUFFIX)
        self._report_path = os.path.join(self.folder, key + handover.OOM_REPORT_SUFFIX)
        self._must_be_private = not named
        self._held: tuple[int, os.stat_result] | None = None
        self._swept = False

    def write_snapshot(self, document: object) -> None:
        """The file stays locked while we live: a sign that crosses containers and ends with us."""
        descriptor = self._replace(self.snapshot_path, document)
        self.release()
        if descriptor is not None:
            self._held = descriptor, os.fstat(descriptor)
        if not self._swept:
            self._swept = True
            self._sweep()

    def write_oom_report(self, document: object) -> None:
        if (descriptor := self._replace(self._report_path, document)) is not None:
            os.close(descriptor)

    def release(self) -> None:
        held, self._held = self._held, None
        # A program that closes every descriptor may have reused the number.
        with contextlib.suppress(OSError):
            if held and os.path.samestat(os.fstat(held[0]), held[1]):
                os.close(held[0])

    def _replace(self, path: str, document: object) -> int | None:
        content = json.dumps(document, separators=(",", ":")).encode()
        self._prepare_folder()
        staged = os.path.join(self.folder, f".{os.path.basename(path)}.tmp")
        with contextlib.suppress(FileNotFoundError):
            os.unlink(staged)
        descriptor = os.open(staged, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o640)
        try:
            with open(descriptor, "wb", closefd=False) as file:
                file.write(content)
            if sys.platform != "win32":
                _share_and_lock(descriptor, self.folder)
                os.replace(staged, path)
                return descriptor
        except BaseException:
            os.close(descriptor)
            os.unlink(staged)
            raise
        os.close(descriptor)  # type: ignore[unreachable, unused-ignore]
        os.replace(staged, path)  # Windows can't rename an open file.
        return None

    def _prepare_folder(self) -> None:
        if not os.path.lexists(self.folder):
            os.makedirs(self.folder, 0o700, exist_ok=True)
            # Within a shared folder, ours has inherited the group and is meant to be shared too.
            if os.stat(self.folder).st_mode & stat.S_ISGID:
                os.chmod(self.folder, 0o2770)
        if self._must_be_private and (fault := handover.privacy_fault(self.folder)):
            raise PermissionError(f"{self.folder} {fault}")

    def _sweep(self) -> None:
        now = time.time()
        with contextlib.suppress(OSError), os.scandir(self.folder) as entries:
            for entry in entries:
                if not _OURS.fullmatch(entry.name):
                    continue
                is_report = entry.name.endswith(handover.OOM_REPORT_SUFFIX)
                lifetime = _REPORT_LIFETIME if is_report else handover.SNAPSHOT_LIFETIME
                with contextlib.suppress(OSError):
                    if now - entry.stat(follow_symlinks=False).st_mtime > lifetime:
                        os.unlink(entry.path)


def _share_and_lock(descriptor: int, folder: str) -> None:
    """Some file systems have no modes or no locks. The snapshot is worth having without."""
    with contextlib.suppress(OSError):
        # The folder decides who may read, whatever the umask.
        os.fchmod(descriptor, 0o640 | os.stat(folder).st_mode & stat.S_IROTH)
    with contextlib.suppress(OSError):
        # Not flock, which forked workers would inherit and hold after our death.
        fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
