processes:
  workloads:
    - {name: demo-trainer, cmdline: 'tensorgauge_worker\.py samples'}
probes:
  - {name: demo-model, runtime: python, model: "model.py:load", every: 15s}
scans:
  - {name: demo-project, path: cuda_project, every: 10m}
