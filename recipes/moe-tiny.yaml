description: A small mixture of experts on one file of C4, with Megatron-LM; a minute on one GPU, with nothing but PyTorch
extends: llama3-tiny
megatron: {qk-layernorm: true, num-experts: 8, moe-router-topk: 2, moe-ffn-hidden-size: 256, moe-aux-loss-coeff: 1.0e-2}
# The router of the usual revision fails without Transformer Engine. This one, of two weeks before, does not need it.
code: {revision: 0595ef2b0c93f8d61f473c9f99f9ff73803ff919}
