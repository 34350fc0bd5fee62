kueue:
  # The LocalQueue, which jobs name in the label kueue.x-k8s.io/queue-name.
  queueName: gpu
  # Use v1beta1 for a Kueue that does not serve v1beta2.
  apiVersion: v1beta2

# Each gets the LocalQueue, and must exist. Default: the release's.
namespaces: []

clusterQueue:
  # Default: the release's name.
  name: ""
  # With StrictFIFO, small jobs cannot keep a large one waiting, but GPUs stand idle while it gathers its nodes.
  strategy: BestEffortFIFO
  # Whether a job may evict those of lower priority.
  preemption: false

# The quota is count times what one node offers.
nodes:
  count: 2
  # Kueue adds these to the node selector of each job that it admits, such as agentpool: gpu.
  labels: {}
  # Whether they are AKS's Spot nodes, whose taint Kueue then lets each job tolerate.
  spot: false
  # A node label, such as ib/torset or nvidia.com/gpu.clique, by which Kueue keeps together the jobs that ask for it.
  # It needs `labels`. Those jobs get a flavor and a quota of their own, and other jobs are queued as before.
  topology: ""
  gpuResource: nvidia.com/gpu
  gpus: 8
  rdmaResource: rdma/ib
  rdma: 8
  cpu: 90
  memory: 1800Gi
  ephemeralStorage: 1Ti

# For several kinds of node, tried in this order. Each has a name, and whatever differs from `nodes`:
#   - {name: h100, count: 8, labels: {agentpool: h100}}
#   - {name: mi300x, count: 2, labels: {agentpool: mi300x}, gpuResource: amd.com/gpu}
pools: []
