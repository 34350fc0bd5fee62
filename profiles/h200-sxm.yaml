description: Any machine with H200 SXM GPUs
source: NVIDIA data sheet
match:
  gpu_models: ["NVIDIA H200"]
gpu:
  pcie_width: 16
  nvlinks: 18
  ecc: true
expect:
  - reading: gpu.gemm.bf16
    method: wgmma/whole-8192/1s+0.5s
    typical: 750
    source: muster on one H200 at 700 W, which has the H100's tensor cores
