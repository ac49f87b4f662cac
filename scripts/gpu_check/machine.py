"""What this machine has: its GPU, and cuDNN."""

import importlib.util
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path


class SetupError(Exception):
    """The checks cannot start; the message says why."""


@dataclass(frozen=True)
class Gpu:
    build: str  # the value of CONVOPS_GPU
    architecture: str  # and of CONVOPS_GPU_ARCHITECTURES

    @property
    def backend(self) -> str:
        return "hip" if self.build == "HIP" else "cuda"


EMULATOR = Gpu("EMULATED", "")


def ask(*command: str) -> str:
    """What a tool prints; nothing if it is absent, fails or hangs."""
    if not shutil.which(command[0]):
        return ""
    try:
        answer = subprocess.run(command, capture_output=True, text=True, timeout=30, check=True)
    except subprocess.SubprocessError:
        return ""
    return answer.stdout


def find_gpu(name: str | None) -> Gpu:
    """The GPU of that name (sm90, gfx942, emulated), or else the first that is present."""
    if name is None:
        nvidia = ask("nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader")
        if found := re.match(r"(\d+)\.(\d)", nvidia):
            name = f"sm{found[1]}{found[2]}"
        elif found := re.search(r"gfx\w+", ask("rocminfo") or ask("/opt/rocm/bin/rocminfo")):
            name = found[0]
        else:
            raise SetupError(
                "neither nvidia-smi nor rocminfo reports a GPU; name one with --gpu, "
                "or rehearse with --gpu emulated"
            )
    if name == "emulated":
        return EMULATOR
    if re.fullmatch(r"gfx\w+", name):
        return Gpu("HIP", name)
    if found := re.fullmatch(r"sm_?(\d+)a?", name):
        return Gpu("CUDA", f"{found[1]}-real")
    raise SetupError(f"--gpu ({name}) must be like sm90 or gfx942, or be emulated")


def nvidia_wheels() -> list[Path]:
    """The prefixes of NVIDIA's Python packages. PyTorch brings cuDNN that way."""
    spec = importlib.util.find_spec("nvidia")
    folders = spec.submodule_search_locations if spec else None
    return [lib.parent for folder in folders or [] for lib in sorted(Path(folder).glob("*/lib"))]
