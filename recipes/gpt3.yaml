# What the GPT-3 recipes share. Shapes, batches and learning rates are those of Brown et al. 2020, table 2.1,
# and each trains on 300 billion tokens.
extends: megatron

model:
  sequence: 2048
  vocabulary: 50257

data:
  # The original is gone, so `muster data fetch` takes this from a mirror; data.mirror names another.
  source: slimpajama
  tokenizer: openai-community/gpt2

megatron:
  lr-warmup-fraction: 0.00125
