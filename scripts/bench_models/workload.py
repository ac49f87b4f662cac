"""A model with its inputs, in the forms that the routes take."""

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bench_models import quantization

if TYPE_CHECKING:
    from torch import nn

DEFAULT_IMAGE_SIZE = 224
IMAGE_SIZES = {"unet": 512, "inception_v3": 299}

PIPER = ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx")
PIPER_PHONEMES = 100  # about a sentence
PIPER_PHONEME_IDS = (14, 60)  # the range of the letters
PIPER_SCALES = (0, 1, 0)  # of the noise, the length and the durations' noise


@dataclass
class Workload:
    name: str
    batch: int
    cache: Path

    @property
    def has_network(self) -> bool:
        """Whether it exists in PyTorch, and not only in ONNX."""
        return self.name != "piper"

    @property
    def image_shape(self) -> tuple[int, ...]:
        size = IMAGE_SIZES.get(self.name, DEFAULT_IMAGE_SIZE)
        return (self.batch, 3, size, size)

    @functools.cached_property
    def feed(self) -> dict[str, NDArray[Any]]:
        random = np.random.default_rng(0)
        if self.has_network:
            return {"images": random.standard_normal(self.image_shape, np.float32)}
        return {
            "input": random.integers(*PIPER_PHONEME_IDS, (self.batch, PIPER_PHONEMES)),
            "input_lengths": np.full(self.batch, PIPER_PHONEMES),
            "scales": np.array(PIPER_SCALES, np.float32),
        }

    @functools.cached_property
    def network(self) -> "nn.Module":
        from bench_models.networks import make_network

        return make_network(self.name, self.image_shape[-1])

    @functools.cached_property
    def onnx_file(self) -> str:
        if not self.has_network:
            from huggingface_hub import hf_hub_download

            return hf_hub_download(*PIPER)
        path = self.cache / f"{self.name}.b{self.batch}.onnx"
        if not path.exists():
            from bench_models.networks import export

            self.cache.mkdir(parents=True, exist_ok=True)
            export(self.network, self.image_shape, path)
        return str(path)

    def onnx_file_in(self, dtype: str) -> str:
        """For u8 and s8, the model is quantized, with its own feed for calibration."""
        if dtype not in quantization.SETTINGS:
            return self.onnx_file
        path = self.cache / f"{self.name}.b{self.batch}.{dtype}.onnx"
        if not path.exists():
            self.cache.mkdir(parents=True, exist_ok=True)
            quantization.quantize(self.onnx_file, path, [self.feed], **quantization.SETTINGS[dtype])
        return str(path)
