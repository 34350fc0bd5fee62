# What the MPT recipes share. Shapes, batches, learning rates and lengths are those of LLM Foundry 0.18.
framework: foundry

model:
  sequence: 2048
  vocabulary: 50368

training:
  save_every: 1000

gpu:
  required: true

data:
  source: c4
  validation_split: validation
  tokenizer: EleutherAI/gpt-neox-20b
  tokenize_options: ["--eos-text=<|endoftext|>"]

image:
  # LLM Foundry 0.18.0, with InfiniBand's libraries. It is published under this tag alone.
  name: ghcr.io/azure/ai-infrastructure-on-azure/llm-foundry:latest
  architecture: x86_64

env:
  # LLM Foundry's command line would draw tracebacks in boxes.
  _TYPER_STANDARD_TRACEBACK: 1

foundry:
  seed: 17
  model: {name: mpt_causal_lm, init_device: meta, expansion_ratio: 4}
  train_loader:
    name: text
    dataset: {split: train, shuffle: true, shuffle_seed: 17}
    drop_last: true
    num_workers: 8
  eval_loader:
    name: text
    dataset: {split: val, shuffle: false}
    drop_last: false
    num_workers: 8
  optimizer: {name: decoupled_adamw, betas: [0.9, 0.95], eps: 1.0e-8, weight_decay: 0.0}
  scheduler: {name: cosine_with_warmup, t_warmup: 100ba, alpha_f: 0.1}
  algorithms:
    gradient_clipping: {clipping_type: norm, clipping_threshold: 1.0}
  fsdp_config:
    sharding_strategy: FULL_SHARD
    mixed_precision: PURE
    activation_checkpointing_reentrant: false
    limit_all_gathers: true
    state_dict_type: sharded
  save_num_checkpoints_to_keep: -1
  progress_bar: false
  log_to_console: true
  callbacks:
    speed_monitor: {window_size: 10}
    lr_monitor: {}
