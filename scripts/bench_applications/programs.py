"""Three applications, used as their manuals show. None of this knows of convops.

    programs.py NAME FOLDER

It does its job once and saves the result as FOLDER/result.npy. After that, each line of standard
input makes it do the job again. It writes a line to standard output whenever it has finished.
"""

import contextlib
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

VOICE = "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
SENTENCE = "The quick brown fox jumps over the lazy dog, and then it naps beside the river."

Job = Callable[[], Any]


def _export_detector(file: Path, image: Any) -> None:
    """YOLO11n with seeded weights. Its norms see the photograph, so that its scores stay low."""
    import torch
    from ultralytics import YOLO
    from ultralytics.data.augment import LetterBox

    torch.manual_seed(0)
    detector = YOLO("yolo11n.yaml")
    for module in detector.model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
            torch.nn.init.uniform_(module.weight, 0.4, 0.8)
    with torch.no_grad():
        pixels = torch.from_numpy(LetterBox(640)(image=image)).permute(2, 0, 1).flip(0) / 255
        detector.model.train()(torch.stack([pixels, pixels.flip(-1)]))
    detector.model.eval().pt_path = str(file.with_suffix(".pt"))
    shutil.move(detector.export(format="onnx", imgsz=640, device="cpu"), file)


def ultralytics(folder: Path) -> Job:
    """predict() on a photograph. The result is the scores of the best boxes."""
    from ultralytics import ASSETS, YOLO
    from ultralytics.utils.patches import imread

    image = imread(str(ASSETS / "bus.jpg"))
    file = folder / "yolo11n.onnx"
    if not file.exists():
        _export_detector(file, image)
    detector = YOLO(file, task="detect")
    lowest_score = detector.predict(image, conf=0, verbose=False)[0].boxes.conf[20].item() * 0.999
    return lambda: detector.predict(image, conf=lowest_score, verbose=False)[0].boxes.conf[:10]


def rapidocr(folder: Path) -> Job:
    """Reads a page of 13 lines. The result is their text."""
    import numpy as np
    from PIL import Image, ImageDraw, ImageFont
    from rapidocr import RapidOCR

    page = Image.new("RGB", (960, 736), "white")
    for i in range(13):
        line = f"Order {200 + 41 * i}: twelve crates of green apples, due on Friday"
        text = line[: len(line) - 5 * (i % 7)]
        ImageDraw.Draw(page).text((10, 10 + 55 * i), text, "black", ImageFont.load_default(28))
    reader, pixels = RapidOCR(), np.asarray(page)
    return lambda: reader(pixels).txts


def piper(folder: Path) -> Job:
    """Speaks a sentence, with no noise. The result is its samples."""
    from huggingface_hub import hf_hub_download
    from piper import PiperVoice, SynthesisConfig

    repository, name = VOICE
    config = hf_hub_download(repository, f"{name}.json")
    voice = PiperVoice.load(hf_hub_download(repository, name), config)
    quiet = SynthesisConfig(noise_scale=0, noise_w_scale=0)
    return lambda: [chunk.audio_float_array for chunk in voice.synthesize(SENTENCE, quiet)]


PROGRAMS = {program.__name__: program for program in (ultralytics, rapidocr, piper)}


def main(name: str, folder: Path) -> None:
    answers = sys.stdout
    with contextlib.redirect_stdout(sys.stderr):
        job = PROGRAMS[name](folder)
        import numpy as np  # only now, since ultralytics sets up its threads

        np.save(folder / "result.npy", np.asarray(job()))
        print("ready", file=answers, flush=True)
        for _ in sys.stdin:
            job()
            print("ready", file=answers, flush=True)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
