"""Every metric that the daemon can export. `make docs` runs it to print docs/metrics.md."""

from tensorgauge.core.metrics import PREFIX
from tensorgauge.daemon.features import FEATURES
from tensorgauge.web.exposition import metric_groups

GROUPS = metric_groups(FEATURES)
METRICS = {metric.name: metric for group in GROUPS for metric in group.metrics}

_HEAD = f"""\
# Metrics

<!-- Generated from the catalog by `make docs`. -->

Every name starts with `{PREFIX}`. Units are bytes, seconds and ratios.
A figure that is not known has no series; it is never reported as 0.
"""


def markdown() -> str:
    lines = [_HEAD]
    for group in GROUPS:
        lines += [f"## {group.title}\n", f"{group.introduction}\n"]
        lines += ["| Metric | Type | Labels | Meaning |", "|---|---|---|---|"]
        for metric in group.metrics:
            labels = ", ".join(f"`{label}`" for label in metric.labels)
            name = metric.name.removeprefix(PREFIX)
            lines.append(f"| `{name}` | {metric.kind} | {labels} | {metric.help} |")
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    print(markdown(), end="")
