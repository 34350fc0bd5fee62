description: Any machine with V100 GPUs
source: NVIDIA data sheet
match:
  gpu_models: ["*V100*"]
gpu:
  ecc: true
