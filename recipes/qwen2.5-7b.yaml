# The architecture is Llama's, with biases on queries, keys and values.
description: Qwen2.5 7B on FineWeb-Edu, with Megatron-LM
extends: llama3
model: {layers: 28, hidden: 3584, heads: 28, sequence: 4096, vocabulary: 152064}
batch: {global: 1024}
data: {tokenizer: Qwen/Qwen2.5-7B}
megatron: {ffn-hidden-size: 18944, num-query-groups: 4, add-qkv-bias: true, rotary-base: 1000000, norm-epsilon: 1.0e-6}
