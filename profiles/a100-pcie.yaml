description: Any machine with A100 PCIe cards
source: NVIDIA data sheet
match:
  gpu_models: ["*A100*PCIe*"]
gpu:
  ecc: true
