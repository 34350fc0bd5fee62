description: Azure ND H100 v5
extends: h100-sxm
source: Azure's azurehpc-health-checks, nd96isr_h100_v5.conf
match:
  vm_sizes: [Standard_ND96isr_H100_v5]
host:
  cpus: 96
  memory_gib: 1870.2
  memory_tolerance_percent: 5
  nvme_drives: 8
  modules: [nvidia, mlx5_ib, ib_uverbs]
gpu:
  count: 8
  mig: false
network:
  rdma_ports: 8
  rdma_rate_gbps: 400
# From the NCCL tests of Azure's ai-infrastructure-on-azure.
nccl_environment:
  - CUDA_DEVICE_ORDER=PCI_BUS_ID
  - NCCL_SOCKET_IFNAME=eth0
  - NCCL_IGNORE_CPU_AFFINITY=1
  - NCCL_IB_QPS_PER_CONNECTION=4
  - NCCL_P2P_NET_CHUNKSIZE=2097152
  - NCCL_TOPO_FILE=/opt/microsoft/ndv5-topo.xml
  - NCCL_PXN_DISABLE=1
  - NCCL_MIN_NCHANNELS=32
  - NCCL_IB_PCI_RELAXED_ORDERING=1
  - NCCL_COLLNET_ENABLE=1
  - UCX_TLS=rc
  - SHARP_COLL_ENABLE_SAT=1
  - SHARP_COLL_ENABLE_PCI_RELAXED_ORDERING=1
expect:
  - reading: gpu.bandwidth.host_to_device
    method: copy-engine/64MiB
    floor: 48
    source: Azure's azurehpc-health-checks, nd96isr_h100_v5.conf
  - reading: gpu.bandwidth.device_to_host
    method: copy-engine/64MiB
    floor: 48
    source: Azure's azurehpc-health-checks, nd96isr_h100_v5.conf
  - reading: gpu.bandwidth.peer
    method: copy-engine/256MiB
    floor: 335
    source: Azure's azurehpc-health-checks, nd96isr_h100_v5.conf
  - reading: fabric.bus_bandwidth
    method: all_reduce/16GiB/node
    floor: 460
    source: Azure's azurehpc-health-checks, nd96isr_h100_v5.conf
  - reading: fabric.bus_bandwidth
    method: all_reduce/16GiB/network
    floor: 300
    warn_below: 400
    source: Azure's ai-infrastructure-on-azure, sku_performance_baseline
  - reading: ib.gpudirect
    method: rdma-write/1MiB/gpu
    typical: 380
    source: Azure's azurehpc-health-checks, nd96isr_h100_v5.conf, where it is a floor for 8 MiB
