"""Reads the machine code of a real GPU build: no tuned kernel may spill, and each GEMM must hold
the instructions of its unit.

Usage: machine_code.py BUILD_FOLDER cuda|hip
"""

import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

# Mangled names hold these class names.
WANTED = {
    "cuda": {
        "Gemm.*7MmaWarp": ["HMMA"],
        "4Gemm.*7MmaWarp": ["LDGSTS"],
        "4Gemm.*Lb0EEE.*7MmaWarp": ["LDSM"],
        "Gemm.*9WgmmaWarp": ["HGMMA", "WARPGROUP.DEPBAR.LE gsb0, 0x1"],
        "PersistentGemm": ["UTMALDG.3D", "IM2COL", "SYNCS", "USETMAXREG"],
        "FmaInstruction": ["FFMA"],
    },
    "hip": {
        "MfmaInstruction": ["v_mfma_f32_16x16x"],
        "WmmaInstruction": ["v_wmma_f32_16x16x16"],
        "FmaInstruction": ["fma"],
    },
}


def output(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def sections(text, heading):
    parts = re.split(heading, text)
    return list(zip(parts[1::2], parts[2::2], strict=True))


def cuda_kernels(build):
    """Yields the architecture, name, bytes of stack and code of each kernel."""
    library = build / "lib/libconvops.so"
    stacks = {
        (architecture, name): int(stack)
        for architecture, part in sections(
            output("cuobjdump", "-res-usage", library), r"arch = (\w+)"
        )
        for name, stack in re.findall(r"Function (\w+):\s+REG:\d+ STACK:(\d+)", part)
    }
    for architecture, part in sections(output("cuobjdump", "-sass", library), r"arch = (\w+)"):
        for name, code in sections(part, r"Function : (\w+)"):
            yield architecture, name, stacks[architecture, name], code


def llvm(tool):
    found = shutil.which(f"{tool}-19") or shutil.which(tool, path="/opt/rocm/llvm/bin")
    return found or tool


def hip_kernels(build):
    with tempfile.TemporaryDirectory() as folder:
        bundle, image = Path(folder, "bundle"), Path(folder, "image")
        for source in sorted(build.glob("instances/gpu/*.cu.o")):
            output(llvm("llvm-objcopy"), f"--dump-section=.hip_fatbin={bundle}", source, image)
            bundler = [llvm("clang-offload-bundler"), "--type=o", f"--input={bundle}"]
            for target in re.findall(r"\S+--gfx\w+", output(*bundler, "--list")):
                output(*bundler, "--unbundle", f"--targets={target}", f"--output={image}")
                notes = output(llvm("llvm-readelf"), "--notes", image)
                stacks = dict(
                    re.findall(r"\.name: +(\w+)\s+\.private_segment_fixed_size: (\d+)", notes)
                )
                for name, code in sections(
                    output(llvm("llvm-objdump"), "-d", image), r"\w+ <(\w+)>:"
                ):
                    if name in stacks:
                        yield target.split("-")[-1], name, int(stacks[name]), code


def main(build, backend):
    faults = []
    kernels = Counter()
    matched = set()
    for architecture, name, stack, code in (cuda_kernels if backend == "cuda" else hip_kernels)(
        build
    ):
        kernels[architecture] += 1
        if stack and "Generic" not in name:
            faults.append(f"{architecture}: {stack} bytes of stack in {name}")
        for pattern, instructions in WANTED[backend].items():
            if re.search(pattern, name):
                matched.add(pattern)
                faults += [
                    f"{architecture}: no {i} in {name}" for i in instructions if i not in code
                ]
    if {"sm_90a", "gfx1100"} & set(kernels):
        faults += [f"no kernel matches {pattern}" for pattern in set(WANTED[backend]) - matched]
    size = (build / "lib/libconvops.so").stat().st_size
    if size >= 100e6 or not kernels:
        faults.append("the library must have kernels, and stay under 100 MB")
    print(*faults, f"{dict(kernels)} kernels in {size / 1e6:.1f} MB", sep="\n")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2]))
