# What the Qwen3 recipes share. The architecture is Llama's, with a norm on queries and keys and a fixed size of head.
extends: llama3

model:
  sequence: 4096
  vocabulary: 151936

batch:
  global: 1024

data:
  # Every size has the same tokenizer. That of a base model ends a document with <|endoftext|>.
  tokenizer: Qwen/Qwen3-8B-Base

megatron:
  qk-layernorm: true
  kv-channels: 128
  rotary-base: 1000000
  norm-epsilon: 1.0e-6
