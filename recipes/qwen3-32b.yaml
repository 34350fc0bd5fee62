description: Qwen3 32B on FineWeb-Edu, with Megatron-LM
extends: qwen3
model: {layers: 64, hidden: 5120, heads: 64}
megatron: {ffn-hidden-size: 25600, lr: 1.5e-4, min-lr: 1.5e-5}
