description: Azure ND A100 v4 (40 GB)
extends: a100-sxm
source: Azure's azurehpc-health-checks, nd96asr_v4.conf
match:
  vm_sizes: [Standard_ND96asr_v4]
host:
  cpus: 96
  memory_gib: 885.8
  memory_tolerance_percent: 3
  modules: [nvidia, mlx5_ib, ib_uverbs]
gpu:
  count: 8
  mig: false
network:
  rdma_ports: 8
  rdma_rate_gbps: 200
# From the NCCL tests of Azure's ai-infrastructure-on-azure.
nccl_environment:
  - CUDA_DEVICE_ORDER=PCI_BUS_ID
  - NCCL_SOCKET_IFNAME=eth0
expect:
  - reading: gpu.bandwidth.host_to_device
    method: copy-engine/64MiB
    floor: 21
    source: Azure's azurehpc-health-checks, nd96asr_v4.conf
  - reading: gpu.bandwidth.device_to_host
    method: copy-engine/64MiB
    floor: 21
    source: Azure's azurehpc-health-checks, nd96asr_v4.conf
  - reading: gpu.bandwidth.peer
    method: copy-engine/256MiB
    floor: 235
    source: Azure's azurehpc-health-checks, nd96asr_v4.conf
  - reading: fabric.bus_bandwidth
    method: all_reduce/16GiB/node
    floor: 228
    source: Azure's azurehpc-health-checks, nd96asr_v4.conf, where it is for 8 GiB
  - reading: ib.gpudirect
    method: rdma-write/1MiB/gpu
    typical: 180
    source: Azure's azurehpc-health-checks, nd96asr_v4.conf, where it is a floor for 8 MiB
