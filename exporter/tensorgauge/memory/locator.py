from collections.abc import Iterable

from tensorgauge.memory.identity import Identity
from tensorgauge.memory.kubernetes.pods import Pod, PodDirectory
from tensorgauge.memory.placement import Placement
from tensorgauge.memory.process import Process

_SHORT_ID = 12  # As `docker ps` and `crictl` accept it.


class Locator:
    """Gives each process the identity of its pod, container or job, and the name of its owner."""

    def __init__(self, pods: PodDirectory, own_pod: Pod | None, sees_only_own_pod: bool) -> None:
        self._pods = pods
        self._own_pod = own_pod
        self._sees_only_own_pod = sees_only_own_pod
        self._known: dict[Placement, tuple[Identity, str]] = {}

    def locate(self, processes: Iterable[Process]) -> None:
        before, known = self._known, {}
        for process in processes:
            if (placement := process.placement) not in known:
                known[placement] = self._resolve(placement, before.get(placement))
            process.identity, process.owner = known[placement]
        self._known = known
        self._pods.note_unnamed(
            frozenset(
                placement
                for placement, (identity, _) in known.items()
                if not identity.k8s_container and placement.container_id
            )
        )

    def _resolve(
        self, placement: Placement, before: tuple[Identity, str] | None
    ) -> tuple[Identity, str]:
        pod = self._pods.find(placement)
        # Once named, always named: a pod leaves the API before its processes end.
        named = before and before[0].k8s_container
        if before and (not pod or (named and placement.container_id not in pod.containers)):
            return before
        pod = pod or self._own_pod_if_it_holds(placement)
        identity = Identity(
            k8s_namespace=pod.namespace if pod else "",
            k8s_pod=pod.name if pod else "",
            k8s_container=pod.containers.get(placement.container_id, "") if pod else "",
            k8s_pod_uid=placement.pod_uid or (pod.uid if pod else ""),
            container_id=placement.container_id[:_SHORT_ID],
            slurm_job=placement.slurm_job,
        )
        if placement.slurm_job:
            return identity, ""
        return identity, pod.owner if pod else placement.service

    def _own_pod_if_it_holds(self, placement: Placement) -> Pod | None:
        own = self._own_pod
        if own and own.uid and placement.pod_uid:
            return own if own.uid == placement.pod_uid else None
        return own if self._sees_only_own_pod else None
