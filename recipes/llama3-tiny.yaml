description: A small Llama on one file of C4, with Megatron-LM; a minute on one GPU, with nothing but PyTorch
extends: llama3
model: {layers: 4, hidden: 256, heads: 4, sequence: 256, vocabulary: 50257}
batch: {global: 64}
training: {steps: 400, save_every: 100, kernels: plain}
data:
  source: c4
  split: validation
  limit: 1
  tokenizer: openai-community/gpt2
megatron:
  ffn-hidden-size: 896
  num-query-groups: 2
  lr: 1.0e-3
  min-lr: 1.0e-4
  lr-warmup-fraction: 0.05
  split: 98,2,0
  eval-iters: 2
  # The distributed format of this revision needs NumPy 1.
  ckpt-format: torch
