from collections.abc import Mapping
from typing import NamedTuple

from tensorgauge.core.errors import SourceError
from tensorgauge.memory.kubernetes.api import Api, PodObject
from tensorgauge.memory.kubernetes.owners import PodOwners
from tensorgauge.memory.placement import Placement
from tensorgauge.text import printable

# In seconds. A whole cluster of daemons asks, so ask early only when something is unknown.
_PERIOD = 60.0
_FIRST_RETRY = 2.0
_SLOWEST_RETRY_AFTER_ERROR = 15.0


class Pod(NamedTuple):
    """The names that a pod gives to its processes."""

    namespace: str
    name: str
    uid: str
    owner: str = ""
    containers: Mapping[str, str] = {}  # Names by id.


class PodDirectory:
    """The pods of this node: asked for on one thread, and looked up on another."""

    def __init__(self) -> None:
        self._pods: Mapping[str, Pod] = {}  # By pod UID and by container id.
        self._owners = PodOwners()
        self._unknown: frozenset[Placement] = frozenset()
        self._asked_about: frozenset[Placement] = frozenset()
        self._asked: tuple[Api, str] | None = None
        self._asked_at = 0.0
        self._retry = _FIRST_RETRY
        self._error: str | None = None

    def find(self, placement: Placement) -> Pod | None:
        pods = self._pods
        return pods.get(placement.pod_uid) or pods.get(placement.container_id)

    def note_unnamed(self, placements: frozenset[Placement]) -> None:
        self._unknown = placements

    def update(self, api: Api, node: str, now: float) -> None:
        """Ask the server if it is time. While it is away this raises, and the old names stay."""
        unknown = self._unknown
        if unknown - self._asked_about:
            self._retry = _FIRST_RETRY
        # Some never become known, such as a pod's pause container; hence the back-off.
        wait = self._retry if unknown else _PERIOD
        if self._error:
            wait = min(self._retry, _SLOWEST_RETRY_AFTER_ERROR)
        if (api, node) != self._asked or now - self._asked_at >= wait:
            self._asked, self._asked_at, self._asked_about = (api, node), now, unknown
            self._retry = min(2 * self._retry, _PERIOD)
            try:
                self._pods, self._error = self._fetch(api, node), None
            except SourceError as error:
                self._error = str(error)
        if self._error:
            raise SourceError(self._error)

    def _fetch(self, api: Api, node: str) -> dict[str, Pod]:
        objects, pods = api.pods(node), {}
        for item in objects:
            metadata = item.metadata
            pod = Pod(
                namespace=printable(metadata.namespace, 253),
                name=printable(metadata.name, 253),
                uid=printable(metadata.uid),
                owner=printable(self._owners.name(metadata, api), 253),
                containers=_container_names(item),
            )
            # A static pod's cgroup bears the hash of its file, not the UID of its mirror.
            mirrored = metadata.annotations.get("kubernetes.io/config.mirror", "")
            for key in filter(None, (pod.uid, mirrored, *pod.containers)):
                pods[key] = pod
        self._owners.keep_only(item.metadata for item in objects)
        return pods


def _container_names(pod: PodObject) -> dict[str, str]:
    statuses = (
        *pod.status.container_statuses,
        *pod.status.init_container_statuses,
        *pod.status.ephemeral_container_statuses,
    )
    return {
        status.container_id.rpartition("/")[2]: printable(status.name)
        for status in statuses
        if status.container_id
    }
