description: Llama 3 8B on FineWeb-Edu, with Megatron-LM; its tokenizer needs HF_TOKEN
extends: llama3
model: {layers: 32, hidden: 4096, heads: 32}
megatron: {ffn-hidden-size: 14336}
