description: Azure NC40ads H100 v5
extends: h100-pcie
source: Azure's azurehpc-health-checks, nc40ads_h100_v5.conf
match:
  vm_sizes: [Standard_NC40ads_H100_v5]
host:
  cpus: 40
  memory_gib: 314.7
  memory_tolerance_percent: 3
  modules: [nvidia]
gpu:
  count: 1
expect:
  - reading: gpu.bandwidth.host_to_device
    method: copy-engine/64MiB
    floor: 48
    source: Azure's azurehpc-health-checks, nc40ads_h100_v5.conf
  - reading: gpu.bandwidth.device_to_host
    method: copy-engine/64MiB
    floor: 48
    source: Azure's azurehpc-health-checks, nc40ads_h100_v5.conf
