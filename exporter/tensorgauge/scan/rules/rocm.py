"""The default rule set, by topic."""

from tensorgauge.scan.rules import (
    builds,
    classic_constructs,
    deployment,
    headers,
    kernels,
    libraries,
    packages,
    pytorch,
)

TOPICS = {
    "The classic ten, at their true severity": classic_constructs.RULES,
    "NVIDIA libraries": libraries.RULES,
    "Packages and wheels": packages.RULES,
    "PyTorch, Triton and Python code": pytorch.RULES,
    "Kernels": kernels.RULES,
    "CUDA headers and APIs": headers.RULES,
    "Builds": builds.RULES,
    "Containers, clusters and CI": deployment.RULES,
}
RULES = tuple(rule for rules in TOPICS.values() for rule in rules)
