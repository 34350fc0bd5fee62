# `muster train plan --on kube -o DIR` writes DIR/values.yaml. Put further values in files that kube.values names.

# Holds the framework.
image: localhost/training:latest
# Built from deploy/container/Containerfile.muster. There is no public image.
musterImage: localhost/muster:0.2.0
imagePullSecrets: []

nodes: 1
gpusPerNode: 8
gpuResource: nvidia.com/gpu
rdma:
  resource: rdma/ib
  # For each pod.
  count: 0
# Further requests and limits of each pod, such as cpu and memory.
resources: {}
shmSize: 64Gi

# A ReadWriteMany claim, for data, checkpoints and the log.
storage:
  claim: shared
  mount: /shared
# Further volumes, and their mounts in the training container.
volumes: []
volumeMounts: []

kueue:
  # Submits the job through this LocalQueue.
  queueName: ""
  # A node label that is a level of the queue's Topology, such as ib/torset. Kueue then puts the pods on nodes with as
  # few values of it as it can; with topologyRequired, the job waits until one value has room for them all.
  topology: ""
  topologyRequired: false

# NVLink between nodes, as on GB200 and GB300. It needs NVIDIA's DRA driver.
nvlink:
  enabled: false
  # The claim template of a ComputeDomain. Without one, the chart makes a ComputeDomain for the job.
  claimTemplate: ""
  # Whether the pods must share one clique. Otherwise they only prefer to.
  oneClique: true

# A Secret whose keys, such as HF_TOKEN, become variables of the job.
secret: ""

nodeSelector: {}
# Terms of a required node affinity. muster adds the nodes that it excludes beside them.
nodeMatchExpressions: []
podAffinity: {}
tolerations:
  - {key: nvidia.com/gpu, operator: Exists}
# IPC_LOCK is for RDMA. SYSLOG lets the checks read the kernel's log, where Xids are.
securityContext:
  capabilities:
    add: [IPC_LOCK, SYSLOG]

# Runs only the stages before training, in one pod with no GPU.
prepareOnly: false

# The plan's files, by name.
files: {}
