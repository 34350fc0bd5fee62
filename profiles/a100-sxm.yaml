description: Any machine with A100 SXM GPUs
source: NVIDIA data sheet
match:
  gpu_models: ["*A100-SXM*"]
gpu:
  nvlinks: 12
  ecc: true
