description: Llama 3 70B on FineWeb-Edu, with Megatron-LM; its tokenizer needs HF_TOKEN
extends: llama3
model: {layers: 80, hidden: 8192, heads: 64}
megatron: {ffn-hidden-size: 28672, lr: 1.5e-4, min-lr: 1.5e-5, init-method-std: 0.008}
