# The GPUs that plans know. One is picked by the first `match` that is part of gpu.model, else of the profile's name.
# memory_gib is what programs can allocate; peak_tflops is dense bf16 (fp16 on V100), from the makers' data sheets.
gpus:
  - {name: GB300, match: [gb300], per_node: 4, memory_gib: 277, peak_tflops: 2500, nvlink_domain: 72, architecture: aarch64}
  - {name: GB200, match: [gb200], per_node: 4, memory_gib: 184, peak_tflops: 2500, nvlink_domain: 72, architecture: aarch64}
  - {name: B200, match: [b200, b300], per_node: 8, memory_gib: 178, peak_tflops: 2250, nvlink_domain: 8}
  - {name: H200, match: [h200], per_node: 8, memory_gib: 139, peak_tflops: 989, nvlink_domain: 8}
  - {name: H100 NVL, match: [nc40-h100, h100-nvl], per_node: 2, memory_gib: 93, peak_tflops: 835, nvlink_domain: 2}
  - {name: H100 PCIe, match: [h100-pcie], per_node: 8, memory_gib: 79, peak_tflops: 756, nvlink_domain: 1}
  - {name: H100, match: [h100], per_node: 8, memory_gib: 79, peak_tflops: 989, nvlink_domain: 8}
  - {name: A100 PCIe, match: [nc24-a100, a100-pcie, a100-80gb-pcie], per_node: 4, memory_gib: 79, peak_tflops: 312, nvlink_domain: 1}
  - {name: A100 40 GB, match: [nd-a100, a100-sxm4-40, a100-40], per_node: 8, memory_gib: 39, peak_tflops: 312, nvlink_domain: 8}
  - {name: A100 80 GB, match: [a100], per_node: 8, memory_gib: 79, peak_tflops: 312, nvlink_domain: 8}
  - {name: V100, match: [v100], per_node: 8, memory_gib: 31, peak_tflops: 125, nvlink_domain: 8}
  - {name: MI300X, match: [mi300x], per_node: 8, memory_gib: 191, peak_tflops: 1307, nvlink_domain: 8}
  - {name: RX 7900 XTX, match: ["7900"], per_node: 1, memory_gib: 23, peak_tflops: 123, nvlink_domain: 1}
