description: Azure ND GB200 v6
extends: gb200
source: Azure's azurehpc-health-checks, pull request 165
match:
  vm_sizes: [Standard_ND128isr_NDR_GB200_v6, Standard_ND128isr_GB200_v6]
host:
  cpus: 128
  memory_gib: 862.9
  memory_tolerance_percent: 5
  modules: [nvidia, mlx5_ib, ib_uverbs]
gpu:
  count: 4
  mig: false
network:
  rdma_ports: 4
  rdma_rate_gbps: 400
