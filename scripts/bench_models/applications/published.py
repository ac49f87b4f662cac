"""The models that have their publishers' weights. Each function writes one, and gives its feed."""

import importlib.util
import shutil
from pathlib import Path

import numpy as np

from bench_models.applications.inputs import Feed, noise, pages, tokens

PIPER = ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx")
PIPER_PHONEMES = 100  # about a sentence
PIPER_SCALES = (0, 1, 0)  # of the noise, the length and the durations' noise
KOKORO = ("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx")
KOKORO_PHONEMES = 24
VAD_SAMPLES_PER_SECOND = 16000


def _copy_from_package(package: str, pattern: str, file: Path) -> None:
    spec = importlib.util.find_spec(package)
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError(f"No module named {package!r}")
    shutil.copyfile(min(Path(spec.origin).parent.rglob(pattern)), file)


def _copy_from_hub(repository: str, name: str, file: Path) -> None:
    from huggingface_hub import hf_hub_download

    shutil.copyfile(hf_hub_download(repository, name), file)


def ppocr_det(file: Path) -> Feed:
    _copy_from_package("rapidocr", "*det*.onnx", file)
    return {"x": pages(1, 736, 960)}


def ppocr_rec(file: Path) -> Feed:
    _copy_from_package("rapidocr", "*rec*.onnx", file)
    return {"x": pages(6, 48, 320)}


def silero_vad(file: Path) -> Feed:
    _copy_from_package("silero_vad", "silero_vad.onnx", file)
    return {
        "input": noise(1, 576) * 0.1,
        "state": np.zeros((2, 1, 128), np.float32),
        "sr": np.array(VAD_SAMPLES_PER_SECOND),
    }


def piper(file: Path) -> Feed:
    _copy_from_hub(*PIPER, file)
    return {
        "input": tokens(PIPER_PHONEMES, end=60),
        "input_lengths": np.array([PIPER_PHONEMES]),
        "scales": np.array(PIPER_SCALES, np.float32),
    }


def kokoro(file: Path) -> Feed:
    _copy_from_hub(*KOKORO, file)
    return {
        "input_ids": np.pad(tokens(KOKORO_PHONEMES, end=70), ((0, 0), (1, 1))),
        "style": noise(1, 256) * 0.1,
        "speed": np.ones(1, np.float32),
    }
