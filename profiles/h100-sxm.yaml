description: Any machine with H100 SXM GPUs
source: NVIDIA data sheet
match:
  gpu_models: ["NVIDIA H100 80GB HBM3", "NVIDIA H100 SXM*"]
gpu:
  pcie_width: 16
  nvlinks: 18
  ecc: true
rated:
  bf16_tflops: 989
  fp8_tflops: 1979
  links_gbs: 450
  source: NVIDIA data sheet, as tabulated in stas00/ml-engineering
expect:
  - reading: gpu.gemm.bf16
    method: wgmma/whole-8192/0.25s+1.25s
    typical: 775
    source: muster on an H100 and an H200 at 700 W, which have the same tensor cores
