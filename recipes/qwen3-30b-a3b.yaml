description: Qwen3 30B-A3B, a mixture of 128 experts, on FineWeb-Edu, with Megatron-LM
extends: qwen3
model: {layers: 48, hidden: 2048, heads: 32}
megatron:
  num-query-groups: 4
  num-experts: 128
  moe-router-topk: 8
  moe-ffn-hidden-size: 768
  moe-router-load-balancing-type: aux_loss
  moe-aux-loss-coeff: 1.0e-3
  # Megatron warns that routing among 32 experts or more is unstable in bf16.
  moe-router-dtype: fp32
