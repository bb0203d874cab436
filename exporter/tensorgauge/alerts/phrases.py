"""Templates that the alerts' descriptions share."""

BYTES = "{{ $value | humanize1024 }}B"
DURATION = "{{ $value | humanizeDuration }}"
PERCENTAGE = '{{ $value | printf "%.3f" | humanizePercentage }}'
NODE = "{{ $labels.instance }}"
GPU = f"GPU {{{{ $labels.gpu }}}} of {NODE}"
WORKLOAD = "{{ with $labels.k8s_namespace }}{{ . }}/{{ end }}{{ $labels.workload }}"
