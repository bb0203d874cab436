"""The labels that every feature gives to a process or a workload, so that their series join."""

import msgspec

from tensorgauge.memory.identity import Identity
from tensorgauge.memory.records import ProcessSample

IDENTITY_LABELS = Identity.__struct_fields__
WORKLOAD_LABELS = ("workload", "k8s_namespace")
PROCESS_LABELS = ("pid", "workload", *IDENTITY_LABELS)


def identity_labels(identity: Identity) -> dict[str, str]:
    labels: dict[str, str] = msgspec.to_builtins(identity)  # It leaves out the empty ones.
    return labels


def workload_labels(name: str, k8s_namespace: str) -> dict[str, str]:
    return (
        {"workload": name, "k8s_namespace": k8s_namespace} if k8s_namespace else {"workload": name}
    )


def process_labels(process: ProcessSample) -> dict[str, str]:
    return {"pid": str(process.pid), "workload": process.workload} | identity_labels(
        process.identity
    )
