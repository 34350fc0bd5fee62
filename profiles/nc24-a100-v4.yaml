description: Azure NC24ads A100 v4
extends: a100-pcie
source: Azure's azurehpc-health-checks, nc24ads_a100_v4.conf
match:
  vm_sizes: [Standard_NC24ads_A100_v4]
host:
  cpus: 24
  memory_gib: 216.3
  memory_tolerance_percent: 10
  modules: [nvidia]
gpu:
  count: 1
expect:
  - reading: gpu.bandwidth.host_to_device
    method: copy-engine/64MiB
    floor: 21
    source: Azure's azurehpc-health-checks, nc24ads_a100_v4.conf
  - reading: gpu.bandwidth.device_to_host
    method: copy-engine/64MiB
    floor: 21
    source: Azure's azurehpc-health-checks, nc24ads_a100_v4.conf
