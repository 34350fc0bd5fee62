# What the Llama 3 recipes share. The architecture is that of the published models. The schedule is far shorter than
# theirs: one pass over 100 billion tokens, at 4 million a step.
extends: megatron

model:
  sequence: 8192
  vocabulary: 128256

batch:
  global: 512

training:
  steps: 24000

data:
  source: fineweb-edu
  split: sample-100BT
  # Meta asks you to accept its licence on the Hub, so this needs HF_TOKEN.
  tokenizer: meta-llama/Meta-Llama-3-8B

megatron:
  group-query-attention: true
  num-query-groups: 8
  swiglu: true
  normalization: RMSNorm
  position-embedding-type: rope
  rotary-base: 500000
  disable-bias-linear: true
  untie-embeddings-and-output-weights: true
  attention-dropout: 0
  hidden-dropout: 0
  lr: 3.0e-4
  min-lr: 3.0e-5
  lr-warmup-fraction: 0.02
  init-method-std: 0.01
  # The loader would make a mask of sequence x sequence for every sample, which causal attention does not need.
  no-create-attention-mask-in-dataloader: true
