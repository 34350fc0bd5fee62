# Every key of a recipe, with its default. A recipe may also say `extends: NAME` or `extends: FILE`.
# Relative paths start from the folder in which muster is run; on Kubernetes, from kube.mount.

name: ""                # of the job; default: the recipe's
description: ""
framework: command      # megatron, foundry, or command for a program of your own
command: []             # the program; with a framework, it replaces the framework's script and gets its arguments
launch: gpu             # start a process for each gpu, or for each node if the command starts its own ranks
workdir: ""             # of a command; default: where muster was run, or on Kubernetes and Azure ML the job's folder
python: python3

platform: auto          # --on
nodes: 1                # --nodes
spares: 0               # --spares
profile: ""             # --profile
pool: ""                # of the cluster file's section `cluster`; default: the first with enough nodes
architecture: auto      # of the nodes: x86_64 or aarch64
folder: ""              # on Kubernetes, the job's folder; default: its name. Elsewhere -o sets it

model:                  # a GPT, unless flags under megatron say otherwise; with a command, only needed for MFU
  layers:
  hidden:
  heads:
  sequence:
  vocabulary:
  unchanged_by: []      # keys that muster does not know and that leave the size alone, such as [megatron.my-flag]

parallel:
  tensor: auto
  pipeline: auto
  data: auto
  context: auto         # ranks that share one sequence
  expert: auto          # ranks among which the experts are divided
  virtual: auto         # virtual stages on each pipeline rank; 1 does not interleave

batch:                  # in sequences
  global: auto          # auto is 16 for each data-parallel rank
  micro: auto

training:
  from_checkpoint: ""   # fine-tune the weights in this folder of Megatron checkpoints
  steps:
  save_every:
  log_every: 10
  keep_checkpoints: auto # how many of the latest complete ones to keep, or all; auto is 3
  disk_space: auto      # the room for them, such as 20TiB; auto is what the folder's disk or the claim has
  precision: bf16       # bf16, fp16 or fp32
  recompute: auto       # none or full; auto recomputes activations if that is the fastest way to fit
  kernels: fused        # plain needs only PyTorch: no Transformer Engine, Apex or FlashAttention
  checkpoints: steps    # how a command names them: steps, megatron or composer

gpu:                    # auto is from the scheduler, the profile or this machine
  model: auto           # such as h100, h200, a100, gb200 or mi300x
  per_node: auto        # 0 trains on the CPU
  memory_gib: auto
  peak_tflops: auto
  nvlink_domain: auto
  mfu: auto             # from 0 to 1, for the estimate of time
  bind_cpus: true       # run each rank on the CPUs that are near its GPU
  required: false       # if false, a machine with no GPU trains on its CPU

data:                   # the first of path, input and source that is set
  path: []              # tokenized already: Megatron's --data-path, or a folder with train/ and val/ in MDS
  input: []             # your own JSON Lines or Parquet: files, folders or globs
  source: ""            # for `muster data fetch`: c4, fineweb-edu, slimpajama or a repository
  mirror: ""            # another repository that holds one of those three
  split: ""             # of one of those three, such as sample-10BT of fineweb-edu; default: train
  validation_split: ""  # for LLM Foundry's evaluation; empty for none
  validation: []        # or your own files for it
  limit:                # fetch only this many files
  tokenizer: ""         # a name on the Hub, or a folder
  folder: ""            # for what is fetched and tokenized, which jobs may share; default: data/ in the job's folder
  fetch_options: []
  tokenize_options: []

code:
  repository: ""        # fetched with git into code/ in the job's folder
  revision: HEAD
  folder: ""            # a checkout of your own, in its place

image:
  name: ""              # on Slurm it may be a .sqsh file, or empty for no container; not used on this machine
  architecture: ""      # x86_64 or aarch64, if it runs on only one
  folder: ""            # on Slurm, for the squashed image; default: images/ in the job's folder
  mounts: []            # on Slurm, further SOURCE:TARGET pairs
  options: []           # for `muster image stage`

recovery:
  max_restarts: 10
  stall: 15m            # without a new step; 0 waits for ever
  startup: 1h           # until the first step, while a checkpoint is due, and for every pod to join
  diagnose_after: 60s   # once a step is this overdue, a passive diagnosis starts; 0 starts none
  check_options: []     # for `muster check`, such as [--level=quick]

slurm:
  partition: ""
  prepare_partition: "" # for the job that prepares data; default: the same
  account: ""           # this and the next two default to the cluster file's
  qos: ""
  reservation: ""
  time: ""
  options: []           # for sbatch, such as [--constraint=ib]
  program: ""           # a muster that the nodes can run and see; default: this one

kube:                   # beside a cluster file for AKS, these default to what `muster cluster up` made
  kubeconfig: ""        # default: kubectl's own
  namespace: ""
  queue: ""             # Kueue's LocalQueue
  muster_image: ""      # built from deploy/container/Containerfile.muster
  claim: shared         # a ReadWriteMany PersistentVolumeClaim
  mount: /shared
  secret: ""            # a Secret whose keys become variables, such as HF_TOKEN
  selector: []          # node labels, such as [pool=gpu]
  gpu_resource: nvidia.com/gpu
  rdma_resource: rdma/ib
  rdma_count: auto      # for each pod; auto is the profile's ports
  claim_template: auto  # for NVLink between nodes: a ComputeDomain's, own to make one, or none
  topology: auto        # the node label by which Kueue keeps the job together, or none
  values: []            # further files of values for the chart

azureml:                # beside a cluster file for Azure ML, the same
  compute: gpu
  workspace: ""         # default: az's own
  resource_group: ""
  subscription: ""
  storage: ""           # the job's folder; default: muster/NAME in the workspace's blob store

# These four sections take any key. `--set KEY=` removes one.
#   env:       variables of the training processes
#   nccl:      overrides the profile's variables, and like them is left out where its file or device is missing
#   megatron:  flags of pretrain_gpt.py, without the dashes in front; true for one that takes no value
#   foundry:   LLM Foundry's configuration
