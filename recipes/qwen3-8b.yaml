description: Qwen3 8B on FineWeb-Edu, with Megatron-LM
extends: qwen3
model: {layers: 36, hidden: 4096, heads: 32}
megatron: {ffn-hidden-size: 12288}
