"""Gives the flags of each planned job to Megatron's own parser and validation. Prints the ranks that each uses.

It also checks that the parser has every flag that muster's list of known settings names.
"""

import argparse
import fnmatch
import json
import os
import subprocess
import sys
from pathlib import Path
from unittest import mock

import torch._dynamo  # noqa: F401
import yaml

# Megatron imports Triton for its GPU kernels. PyTorch, imported above, knows that it is not there.
sys.modules["triton"] = sys.modules["triton.language"] = mock.MagicMock()
from megatron.training import arguments  # noqa: E402

parser = arguments.add_megatron_arguments(argparse.ArgumentParser())
flags = [option[2:] for option in parser._option_string_actions]
known = yaml.safe_load((Path(__file__).parents[3] / "src/workflows/train/files/framework_settings.yaml").read_text())
for names in known["megatron"].values():
    assert [name for name in names if not fnmatch.filter(flags, name)] == []

os.environ |= {"WORLD_SIZE": "128", "RANK": "1", "CUDA_DEVICE_MAX_CONNECTIONS": "1"}
ranks = []
for folder in sys.argv[1:]:
    printed = subprocess.check_output(
        ["sh", f"{folder}/rank.sh"], env=os.environ | {"MUSTER_FOLDER": folder}, text=True
    )
    sys.argv = ["pretrain_gpt.py", *printed.splitlines()]
    # The validation asks which GPU this is.
    with (
        mock.patch.object(arguments, "get_device_arch_version", return_value=9),
        mock.patch("torch.cuda.get_device_capability", return_value=(9, 0)),
    ):
        args = arguments.validate_args(arguments.parse_args())
    # The model's configuration has checks of its own. One of them asks for Transformer Engine's kernel.
    args.apply_rope_fusion = False
    arguments.core_transformer_config_from_args(args)
    tensor, pipeline = args.tensor_model_parallel_size, args.pipeline_model_parallel_size
    interleaved = pipeline if args.virtual_pipeline_model_parallel_size else 1
    assert args.global_batch_size % (args.micro_batch_size * args.data_parallel_size * interleaved) == 0
    assert args.world_size % (tensor * args.expert_model_parallel_size * pipeline) == 0
    ranks.append(args.data_parallel_size * tensor * pipeline * args.context_parallel_size)
print(json.dumps(ranks))
