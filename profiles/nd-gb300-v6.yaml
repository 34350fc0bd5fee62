description: Azure ND GB300 v6
extends: gb300
source: Microsoft's page on the ND GB300 v6 size, and Azure's ai-infrastructure-on-azure
match:
  vm_sizes: [Standard_ND128isr_GB300_v6]
host:
  cpus: 128
  nvme_drives: 4
  modules: [nvidia, mlx5_ib, ib_uverbs]
gpu:
  count: 4
  mig: false
network:
  rdma_ports: 4
  rdma_rate_gbps: 800
