"""One training step of a small Llama, in bf16 with fused AdamW, between the calls that start and stop a profiler."""

import torch  # type: ignore[import-not-found]
from transformers import LlamaConfig, LlamaForCausalLM  # type: ignore[import-not-found]


def main() -> None:
    config = LlamaConfig(
        vocab_size=8192,
        hidden_size=1024,
        intermediate_size=2816,
        num_hidden_layers=1,
        num_attention_heads=8,
        num_key_value_heads=2,
    )
    with torch.device("cuda"):
        model = LlamaForCausalLM(config)
        tokens = torch.randint(config.vocab_size, (1, 2048))
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    for profiled in (False, True):
        if profiled:
            torch.cuda.profiler.start()
        with torch.autocast("cuda", torch.bfloat16):
            loss = model(tokens, labels=tokens).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        torch.cuda.synchronize()
    torch.cuda.profiler.stop()


if __name__ == "__main__":
    main()
