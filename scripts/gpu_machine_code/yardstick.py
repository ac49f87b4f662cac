"""CUTLASS's implicit-GEMM convolution at one of our tiles, counted in the same way."""

import tempfile
from pathlib import Path

from .counts import Counts, main_loop
from .disassembly import output, read_kernels

OURS = "sm_90a f16 mma_128x128x32_s3_v8 gather"
MOST_OVER_CUTLASS = 1.15


def compare(table: dict[str, Counts], headers: Path) -> list[str]:
    """Prints both counts, and returns a fault if ours is too far over."""
    with tempfile.TemporaryDirectory() as folder:
        image = Path(folder, "cutlass.cubin")
        output(
            *("nvcc", "-std=c++17", "-O3", "-DNDEBUG", "--expt-relaxed-constexpr", "-cubin"),
            *("-gencode", "arch=compute_90a,code=sm_90a", "-isystem", headers),
            *(Path(__file__).with_name("cutlass_conv.cu"), "-o", image),
        )
        (kernel,) = read_kernels(image, "cuda")
    matrix, other, _ = main_loop(kernel)
    theirs, ours = other / matrix, table[OURS].other / table[OURS].matrix
    line = f"other instructions for each HMMA at 128x128x32: {ours:.2f}; in CUTLASS {theirs:.2f}"
    print(line)
    return [line] if ours > MOST_OVER_CUTLASS * theirs else []
