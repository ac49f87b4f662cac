"""The models that have seeded random weights. Each function writes one, and gives its feed."""

import shutil
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from bench_models import quantization
from bench_models.applications.inputs import Feed, noise

YOLO_PIXELS = 640
LEAST_VARIANCE = 0.05  # of a batch norm, so that none magnifies rounding
STYLE_RESIDUAL_BLOCKS = 5


class _Calling(nn.Module):
    """A model, called in another way."""

    def __init__(self, model: nn.Module, call: Callable[[Any, Tensor], Tensor]) -> None:
        super().__init__()
        self.model, self.call = model, call

    def forward(self, x: Tensor) -> Tensor:
        return self.call(self.model, x)


def _seeded(package: str) -> Any:
    """Imports a package, and seeds the weights that it will draw."""
    module = import_module(package)
    torch.manual_seed(0)
    return module


@torch.no_grad()
def _calibrate(model: nn.Module, x: Tensor) -> None:
    """Gives the batch norms statistics that keep the activations of a realistic size."""
    modules = model.eval().modules()
    norms: list[Any] = [m for m in modules if isinstance(m, nn.modules.batchnorm._BatchNorm)]
    for norm in norms:
        norm.train().momentum = 1.0
        if norm.affine:
            norm.weight.uniform_(0.4, 0.8)
            norm.bias.normal_(0, 0.2)
    if norms:
        model(torch.cat([x, x.flip(-1) * 0.7 + 0.2]))
    for norm in norms:
        norm.running_var.clamp_(min=LEAST_VARIANCE)
    model.eval()


@torch.no_grad()
def _export(model: nn.Module, file: Path, *shape: int) -> Feed:
    x = torch.from_numpy(noise(*shape))
    _calibrate(model, x)
    torch.onnx.export(model, (x,), file, input_names=["x"], external_data=False, verbose=False)
    return {"x": x.numpy()}


def yolo11n(file: Path) -> Feed:
    ultralytics = _seeded("ultralytics")
    ultralytics.settings.update(sync=False)
    detector = ultralytics.YOLO("yolo11n.yaml")
    images = np.random.default_rng(0).random((1, 3, YOLO_PIXELS, YOLO_PIXELS), np.float32)
    _calibrate(detector.model, torch.from_numpy(images))
    detector.model.pt_path = str(file.with_suffix(".pt"))  # it exports beside this
    shutil.move(detector.export(format="onnx", imgsz=YOLO_PIXELS, device="cpu"), file)
    return {"images": images}


def yolo11n_int8(file: Path) -> Feed:
    feed = yolo11n(file)
    quantization.quantize(file, file, [feed], **quantization.SETTINGS["u8"])
    return feed


def whisper_tiny_enc(file: Path) -> Feed:
    transformers = _seeded("transformers")
    config = transformers.WhisperConfig(
        d_model=384,
        encoder_layers=4,
        encoder_attention_heads=6,
        encoder_ffn_dim=1536,
        decoder_layers=1,
    )
    encoder = transformers.WhisperModel(config).encoder
    return _export(_Calling(encoder, lambda model, x: model(x)[0]), file, 1, 80, 3000)


def segformer_b0(file: Path) -> Feed:
    transformers = _seeded("transformers")
    config = transformers.SegformerConfig(num_labels=150)
    segformer = transformers.SegformerForSemanticSegmentation(config)
    return _export(_Calling(segformer, lambda model, x: model(x).logits), file, 1, 3, 512, 512)


def sd_vae_dec(file: Path) -> Feed:
    """The decoder of Stable Diffusion."""
    vae = _seeded("diffusers").AutoencoderKL(
        block_out_channels=(128, 256, 512, 512),
        layers_per_block=2,
        down_block_types=("DownEncoderBlock2D",) * 4,
        up_block_types=("UpDecoderBlock2D",) * 4,
    )
    return _export(_Calling(vae, lambda model, x: model.decode(x).sample), file, 1, 4, 24, 24)


def srvgg(file: Path) -> Feed:
    """The compact upscaler of Real-ESRGAN."""
    upscaler = _seeded("spandrel.architectures.Compact").Compact(
        num_feat=64, num_conv=16, upscale=4
    )
    return _export(upscaler, file, 1, 3, 180, 320)


def _style_block(source: int, result: int, kernel: int, stride: int = 1) -> list[nn.Module]:
    conv = nn.Conv2d(source, result, kernel, stride)
    return [
        nn.ReflectionPad2d(kernel // 2),
        conv,
        nn.InstanceNorm2d(result, affine=True),
        nn.ReLU(),
    ]


def style(file: Path) -> Feed:
    """The usual network for fast style transfer."""
    torch.manual_seed(0)
    layers = [*_style_block(3, 32, 9), *_style_block(32, 64, 3, 2), *_style_block(64, 128, 3, 2)]
    for _ in range(STYLE_RESIDUAL_BLOCKS):
        branch = nn.Sequential(*_style_block(128, 128, 3), *_style_block(128, 128, 3)[:-1])
        layers.append(_Calling(branch, lambda model, x: model(x) + x))
    for channels in (128, 64):
        layers += [nn.Upsample(scale_factor=2), *_style_block(channels, channels // 2, 3)]
    layers += _style_block(32, 3, 9)[:2]
    return _export(nn.Sequential(*layers), file, 1, 3, 384, 384)


def dynunet3d(file: Path) -> Feed:
    # MONAI 1.6 needs this decorator to import, and PyTorch 2.16 has dropped it.
    vars(torch.jit).setdefault("interface", lambda kind: kind)
    unet = _seeded("monai.networks.nets").DynUNet(3, 1, 3, [3] * 5, [1, 2, 2, 2, 2], [2] * 4)
    return _export(unet, file, 1, 1, 64, 64, 64)


def _export_from_timm(name: str, file: Path, pixels: int) -> Feed:
    model = _seeded("timm").create_model(name)
    for key, parameter in model.named_parameters():
        if ".grn." in key or key.endswith("gamma"):  # they start near zero, which would hide errors
            nn.init.normal_(parameter, std=0.1)
    return _export(model, file, 1, 3, pixels, pixels)


def mobilenetv4_conv_medium(file: Path) -> Feed:
    return _export_from_timm("mobilenetv4_conv_medium", file, 256)


def convnextv2_nano(file: Path) -> Feed:
    return _export_from_timm("convnextv2_nano", file, 224)
