"""What makers say of their GPUs, for nodes that are not yet running and for a dry run's times."""

from dataclasses import dataclass


@dataclass(frozen=True)
class GpuType:
    gib: float  # where a type comes in two sizes, the smaller
    teraflops: float  # of dense products in bf16, or in fp32 if it has no bf16
    bf16: bool = True
    nvlink: bool = False


# By the name in Ray's `accelerator_type` resource.
GPU_TYPES = {
    "P100": GpuType(16, 9, bf16=False),
    "V100": GpuType(16, 14, bf16=False),
    "T4": GpuType(15, 8, bf16=False),
    "L4": GpuType(22.5, 121),
    "A10": GpuType(22.5, 125),
    "A10G": GpuType(22.5, 70),
    "A40": GpuType(45, 150),
    "L40": GpuType(45, 181),
    "L40S": GpuType(45, 362),
    "A100": GpuType(40, 312, nvlink=True),
    "A100-40G": GpuType(40, 312, nvlink=True),
    "A100-80G": GpuType(80, 312, nvlink=True),
    "H100": GpuType(80, 989, nvlink=True),
    "H800": GpuType(80, 989, nvlink=True),
    "H200": GpuType(140, 989, nvlink=True),
    "B200": GpuType(179, 2250, nvlink=True),
}
