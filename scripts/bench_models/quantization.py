"""Models in 8 bits, as ONNX Runtime's own quantizer writes them."""

import logging
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

# The quantizer's settings for each dtype of the activations. Those for s8 are its defaults.
SETTINGS: dict[str, dict[str, Any]] = {
    "u8": {"activations": "QUInt8", "per_channel": True},
    "s8": {},
}

Feed = Mapping[str, NDArray[Any]]


class _Reader:
    def __init__(self, feeds: Iterable[Feed]) -> None:
        self._feeds = iter(feeds)

    def get_next(self) -> Feed | None:
        return next(self._feeds, None)


def quantize(
    source: str | Path,
    target: Path,
    feeds: Iterable[Feed],
    *,
    form: str = "QDQ",
    activations: str = "QInt8",
    weights: str = "QInt8",
    per_channel: bool = False,
) -> None:
    """Calibrates on `feeds`. The names are those of its QuantFormat and QuantType."""
    from onnxruntime import quantization

    partial = target.with_suffix(".partial.onnx")
    logging.disable(logging.WARNING)  # its advice on other settings
    try:
        quantization.quantize_static(
            source,
            partial,
            _Reader(feeds),
            quant_format=quantization.QuantFormat[form],
            activation_type=quantization.QuantType[activations],
            weight_type=quantization.QuantType[weights],
            per_channel=per_channel,
        )
    finally:
        logging.disable(logging.NOTSET)
    partial.rename(target)
