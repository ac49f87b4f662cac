"""What every build's kernels must and must not hold, whatever the compiler."""

from .counts import gemm_of
from .disassembly import Kernel

HOPPER = ["HGMMA", "WARPGROUP.DEPBAR.LE gsb0, 0x1", "SYNCS", "USETMAXREG"]
FLOAT_INSTRUCTIONS = {
    "mma": ["HMMA", "LDGSTS"],
    "wgmma": [*HOPPER, "LDGSTS", "LDGSTSBAR"],
    "tma": [*HOPPER, "UTMALDG.3D", "IM2COL"],
    "mfma": ["v_mfma_f32_", "buffer_load"],
    "wmma": ["v_wmma_f32_16x16x16", "buffer_load"],
}
INT8_INSTRUCTIONS = {
    "mma": ["IMMA.16832", "LDGSTS"],
    "mfma": ["v_mfma_i32_", "buffer_load"],
    "wmma": ["v_wmma_i32_16x16x16_iu8", "buffer_load"],
}
# What setmaxnreg counts on, by the number of warps that multiply. With fewer it waits for ever.
START_REGISTERS = {4: 128, 8: 168}


def faults_of(kernel: Kernel) -> list[str]:
    faults = []
    if kernel.stack_bytes and "Generic" not in kernel.name:
        faults.append(f"{kernel.stack_bytes} bytes of stack")
    if gemm := gemm_of(kernel):
        table = INT8_INSTRUCTIONS if gemm.element_bytes == 1 else FLOAT_INSTRUCTIONS
        wanted = table.get(gemm.unit, ["FFMA" if kernel.architecture.startswith("sm") else "fma"])
        if gemm.unit == "mma" and not gemm.is_gradient:
            wanted = [*wanted, "LDSM"]
        text = "\n".join(instruction.text for instruction in kernel.code)
        faults += [f"no {instruction}" for instruction in wanted if instruction not in text]
        if gemm.is_persistent and kernel.registers != START_REGISTERS[gemm.warps]:
            faults.append(f"{kernel.registers} registers, not {START_REGISTERS[gemm.warps]}")
    name = gemm.label if gemm else kernel.name
    return [f"{kernel.architecture} {name}: {fault}" for fault in faults]
