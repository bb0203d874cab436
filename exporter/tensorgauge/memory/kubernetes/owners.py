import re
from collections.abc import Iterable

from tensorgauge.core.errors import SourceError
from tensorgauge.memory.kubernetes.api import Api, Metadata, OwnerReference, RefusedError

_TEMPLATE_HASH_LABELS = ("pod-template-hash", "rollouts-pod-template-hash")
_SCHEDULED_MINUTE = re.compile(r"-\d{8,10}$")


class PodOwners:
    """Finds a pod's top owner: the name that stays the same from one rollout or run to the next."""

    def __init__(self) -> None:
        self._jobs: dict[str, str] = {}  # By the Job's UID.

    def name(self, pod: Metadata, api: Api) -> str:
        if not (owner := pod.controller):
            return _steady_name(pod)
        if owner.kind == "Job":
            return self._jobs.get(owner.uid) or self._ask_about_job(pod.namespace, owner, api)
        if owner.kind == "Node":  # A static pod, which the kubelet names after its node.
            return pod.name.removesuffix(f"-{owner.name}")
        if owner.kind == "ReplicaSet":
            # A Deployment names it with a hash that the pod carries, so no request is needed.
            for label in _TEMPLATE_HASH_LABELS:
                if label in pod.labels:
                    return owner.name.removesuffix(f"-{pod.labels[label]}")
        return owner.name

    def keep_only(self, pods: Iterable[Metadata]) -> None:
        in_use = {pod.controller.uid for pod in pods if pod.controller}
        self._jobs = {uid: name for uid, name in self._jobs.items() if uid in in_use}

    def _ask_about_job(self, namespace: str, reference: OwnerReference, api: Api) -> str:
        name = _SCHEDULED_MINUTE.sub("", reference.name)  # How a CronJob names its Jobs.
        try:
            job = api.job(namespace, reference.name)
            name = job.controller.name if job.controller else _steady_name(job)
        except RefusedError:
            pass
        except SourceError:
            return name  # Not remembered, so that the next list asks again.
        self._jobs[reference.uid] = name
        return name


def _steady_name(metadata: Metadata) -> str:
    return metadata.generate_name.rstrip("-") or metadata.name
