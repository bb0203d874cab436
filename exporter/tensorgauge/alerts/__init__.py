"""The Prometheus rules, and the files that `tensorgauge export` writes."""
