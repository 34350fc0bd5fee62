description: Any machine with B200 or B300 SXM GPUs
source: NVIDIA data sheet
match:
  gpu_models: ["NVIDIA B200*", "NVIDIA B300*"]
gpu:
  nvlinks: 18
  ecc: true
