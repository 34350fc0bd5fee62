# Any of check, collective and storage: one Job runs them in this order, and stops at the first that fails.
# Or nccl-tests alone, which is an MPIJob.
tests: [check]

# Built from deploy/container/Containerfile.muster. There is no public image.
image: localhost/muster:0.2.0
imagePullSecrets: []

# The nodes to validate, such as agentpool: gpu. Default: all.
nodeSelector: {}

kueue:
  # Submits every job, and those that it makes, through this LocalQueue.
  queueName: ""

# Of the reports in the Job's log: text or json.
format: text
# muster's --timeout. Pods get three times this to be admitted, pulled and started.
timeout: 2m
activeDeadlineSeconds: 7200
# Of the pod that runs muster or mpirun, and the tolerations of MPI workers too. muster's probes tolerate everything.
tolerations: []
resources:
  requests: {cpu: 100m, memory: 256Mi}

# muster check
check:
  level: standard
  # Default: picked for each node.
  profile: ""
  extraArgs: []

# The sweep of both collective (muster bench collective, which needs no MPI) and nccl-tests.
collective:
  minBytes: 1K
  maxBytes: 16G
  factor: 2
  extraArgs: []

# muster bench storage. Give one of claim, storageClass and hostPath.
storage:
  claim: ""
  storageClass: ""
  # Of the volume that is made from storageClass. Default: what the test needs.
  volumeSize: ""
  hostPath: ""
  # Of checkpoint-write, dataset-read, random-iops and small-files. Default: all.
  workloads: []
  # The text of a job file of fio's, in place of the workloads: --set-file storage.jobFile=my.fio
  jobFile: ""
  # Of each node's data, and of each test. Default: 4GiB and 10s.
  size: ""
  duration: ""
  # The report says how long a checkpoint of this size would take. Default: 1TB.
  checkpoint: ""
  extraArgs: []

# Needs the MPI operator.
ncclTests:
  # Required. It must hold Open MPI, sshd and nccl-tests built with MPI.
  image: ""
  program: /opt/nccl-tests/build/all_reduce_perf
  nodes: 2
  gpuResource: nvidia.com/gpu
  gpusPerNode: 8
  rdmaResource: rdma/ib
  rdmaPerNode: 8
  # Binds each rank to this many cores. 0 binds none.
  coresPerRank: 0
  # On GB200 and GB300: joins the nodes' NVLinks through a ComputeDomain, within one rack.
  computeDomain: false
  env:
    CUDA_DEVICE_ORDER: PCI_BUS_ID
    NCCL_DEBUG: WARN
    NCCL_SOCKET_IFNAME: eth0
  extraArgs: []
