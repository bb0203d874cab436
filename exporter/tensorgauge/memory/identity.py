"""Where a process runs: its pod, container or Slurm job."""

import msgspec


class Identity(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The fields are named as the labels are. Empty is unknown."""

    k8s_namespace: str = ""
    k8s_pod: str = ""
    k8s_container: str = ""
    k8s_pod_uid: str = ""
    container_id: str = ""
    slurm_job: str = ""


NO_IDENTITY = Identity()
