description: Any machine with H100 SXM GPUs
source: NVIDIA data sheet
match:
  gpu_models: ["NVIDIA H100 80GB HBM3", "NVIDIA H100 SXM*"]
gpu:
  pcie_width: 16
  nvlinks: 18
  ecc: true
