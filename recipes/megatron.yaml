# What the recipes for Megatron-LM share.
framework: megatron

training:
  save_every: 2000

gpu:
  required: true

code:
  repository: https://github.com/NVIDIA/Megatron-LM
  revision: 878d65fe006b07ccef715ccc5ab521afb94e78a8

image:
  name: nvcr.io/nvidia/pytorch:25.03-py3

env:
  # Megatron overlaps tensor-parallel communication by the order of its kernels.
  CUDA_DEVICE_MAX_CONNECTIONS: 1

megatron:
  overlap-grad-reduce: true
  lr-decay-style: cosine
  weight-decay: 0.1
  adam-beta1: 0.9
  adam-beta2: 0.95
  clip-grad: 1.0
  split: 990,9,1
  data-cache-path: index-cache
  eval-interval: 1000
  eval-iters: 10
  ckpt-format: torch_dist
  ckpt-fully-parallel-load: true
  ckpt-assume-constant-structure: true
  # The first start builds the data's index on one rank while the others wait.
  distributed-timeout-minutes: 60
  # Lets a resumed job take a new training.steps or learning rate.
  override-opt_param-scheduler: true
