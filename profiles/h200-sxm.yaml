description: Any machine with H200 SXM GPUs
source: NVIDIA data sheet
match:
  gpu_models: ["NVIDIA H200"]
gpu:
  pcie_width: 16
  nvlinks: 18
  ecc: true
