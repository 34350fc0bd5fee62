# What each setting of a framework means to the estimates. A setting in none of these lists may change the model in a
# way that muster does not know, so muster gives no estimate. A name that ends in * stands for all that start so.
#   read:       muster sets it, or computes with it
#   cost:       it leaves the model alone, but changes memory or speed; the plan says that it left it out
#   no_effect:  it changes neither

# The flags of megatron/training/arguments.py, at the revision in recipes/megatron.yaml.
megatron:
  read: [
    num-layers, hidden-size, num-attention-heads, seq-length, vocab-size, make-vocab-size-divisible-by,
    ffn-hidden-size, swiglu, kv-channels, group-query-attention, num-query-groups, qk-layernorm, normalization,
    position-embedding-type, use-rotary-position-embeddings, max-position-embeddings, disable-bias-linear, add-qkv-bias,
    untie-embeddings-and-output-weights, attention-dropout, hidden-dropout, num-experts, moe-ffn-hidden-size, moe-router-topk,
    tensor-model-parallel-size, pipeline-model-parallel-size, context-parallel-size, expert-model-parallel-size,
    num-virtual-stages-per-pipeline-rank, num-layers-per-virtual-pipeline-stage, sequence-parallel,
    global-batch-size, micro-batch-size, train-iters, bf16, fp16, transformer-impl, use-distributed-optimizer]
  cost: [
    recompute-*, distribute-saved-activations, moe-layer-recompute,
    fp8-*, no-fp8-wgrad, first-last-layers-bf16, num-layers-at-start-in-bf16, num-layers-at-end-in-bf16,
    grad-reduce-in-bf16, accumulate-allreduce-grads-in-fp32, fp32-residual-connection, fp16-lm-cross-entropy,
    attention-softmax-in-fp32, apply-query-key-layer-scaling, attention-backend,
    optimizer, optimizer-cpu-offload, optimizer-offload-fraction, use-torch-optimizer-for-cpu-offload,
    overlap-cpu-optimizer-d2h-h2d, use-precision-aware-optimizer, main-grads-dtype, main-params-dtype, exp-avg-dtype,
    exp-avg-sq-dtype, num-distributed-optimizer-instances, use-custom-fsdp, use-torch-fsdp2, data-parallel-sharding-strategy,
    enable-cuda-graph, external-cuda-graph, cuda-graph-*, defer-embedding-wgrad-compute, wgrad-deferral-limit,
    no-bias-gelu-fusion, no-bias-swiglu-fusion, cross-entropy-*, tp-comm-overlap, use-legacy-models, deterministic-mode,
    microbatch-group-size-per-virtual-pipeline-stage, cp-comm-type, hierarchical-context-parallel-sizes,
    moe-token-dispatcher-type, moe-enable-deepep, moe-expert-capacity-factor, moe-pad-expert-input-to-capacity,
    moe-use-legacy-grouped-gemm]
  no_effect: [
    # Optimization.
    lr, lr-*, min-lr, decoupled-lr, decoupled-min-lr, weight-decay*, start-weight-decay, end-weight-decay, clip-grad, adam-*,
    sgd-momentum, override-opt_param-scheduler, use-checkpoint-opt_param-scheduler, loss-scale*, initial-loss-scale,
    min-loss-scale, hysteresis, calculate-per-token-loss, iterations-to-skip, seed, init-method-*, data-parallel-random-init,
    use-cpu-initialization, no-initialization,
    # Arithmetic that needs no further weights.
    norm-epsilon, apply-layernorm-1p, rotary-base, rotary-percent, rotary-interleaved, rotary-seq-len-interpolation-factor,
    use-rope-scaling, rope-scaling-factor, no-rope-freq, no-position-embedding, openai-gelu,
    moe-router-load-balancing-type, moe-router-dtype, moe-router-score-function, moe-router-pre-softmax,
    moe-router-num-groups, moe-router-group-topk, moe-router-topk-scaling-factor, moe-router-enable-expert-bias,
    moe-router-bias-update-rate, moe-router-force-load-balancing, moe-aux-loss-coeff, moe-z-loss-coeff, moe-input-jitter-eps,
    moe-token-drop-policy,
    # Kernels and communication.
    use-mcore-models, use-flash-attn, no-masked-softmax-fusion, no-bias-dropout-fusion, no-rope-fusion, no-persist-layer-norm,
    no-gradient-accumulation-fusion, moe-grouped-gemm, moe-permute-fusion, te-rng-tracker, overlap-grad-reduce,
    overlap-param-gather*, overlap-p2p-communication-warmup-flush, no-overlap-p2p-communication, no-align-*, ddp-*,
    no-async-tensor-model-parallel-allreduce, no-scatter-gather-tensors-in-pipeline, tp-comm-overlap-*,
    tp-comm-bootstrap-backend, disable-tp-comm-*, distributed-*, disable-gloo-process-groups, use-sharp, use-nccl-ub,
    nccl-communicator-config-path, high-priority-stream-groups, manual-gc*, no-manual-gc-eval, empty-unused-memory-level,
    # Data.
    data-path, data-args-path, data-cache-path, train-data-path, valid-data-path, test-data-path, per-split-data-args-path,
    split, mock-data, dataloader-type, num-workers, num-dataset-builder-threads, no-mmap-bin-files, mid-level-dataset-surplus,
    object-storage-cache-path, no-create-attention-mask-in-dataloader, reset-position-ids, reset-attention-mask,
    eod-mask-loss, tokenizer-*, tiktoken-*, vocab-file, merge-file,
    # Checkpoints.
    save, save-interval, load, no-save-*, no-load-*, finetune, pretrained-checkpoint, ckpt-*, no-ckpt-fully-parallel-save,
    auto-detect-ckpt-format, dist-ckpt-*, use-dist-ckpt, async-save, use-persistent-ckpt-worker, non-persistent-*,
    # Evaluation, logs and supervision.
    eval-*, exit-*, log-*, logging-level, no-log-*, timing-log-*, no-barrier-with-level-1-timing, tensorboard-*, wandb-*,
    one-logger-*, no-one-logger, app-tag-*, config-logger-dir, moe-per-layer-logging, profile*, use-pytorch-profiler,
    record-memory-history, memory-snapshot-path, straggler-*, disable-straggler-on-startup, check-*,
    no-check-for-nan-in-loss-and-grad, rerun-mode, train-sync-interval, enable-ft-package, calc-ft-timeouts]

# LLM Foundry 0.18 describes the model under `model`, so only those keys are looked at.
foundry:
  read: [model.name, model.n_layers, model.d_model, model.n_heads, model.vocab_size, model.max_seq_len, model.expansion_ratio]
  cost: [model.attn_config.attn_impl, model.loss_fn, model.fc_type]
  no_effect: [
    model.init_device, model.init_config.*, model.resid_pdrop, model.emb_pdrop, model.attn_config.attn_pdrop,
    model.attn_config.clip_qkv, model.attn_config.softmax_scale, model.attn_config.attn_uses_sequence_id,
    model.logit_scale, model.embedding_fraction, model.norm_eps, model.use_cache, model.use_train_metrics]
