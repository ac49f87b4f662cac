"""Seeded data of the kinds that the models take."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

FIRST_LETTER_TOKEN = 14  # the voices' lower tokens are padding and punctuation
FONT_PIXELS = 28
LINE_PIXELS = 56
MARGIN_PIXELS = 8
LOWEST_LINE_PIXELS = 40  # from the bottom of the page

Feed = dict[str, NDArray[Any]]


def noise(*shape: int) -> NDArray[np.float32]:
    return np.random.default_rng(0).standard_normal(shape).astype(np.float32)


def tokens(count: int, end: int) -> NDArray[np.int64]:
    return np.random.default_rng(0).integers(FIRST_LETTER_TOKEN, end, (1, count))


def pages(batch: int, height: int, width: int) -> NDArray[np.float32]:
    """Lines of black text of several lengths, as (N, 3, H, W) from -1 to 1."""
    from PIL import Image, ImageDraw, ImageFont

    image = Image.new("RGB", (width, height), "white")
    font = ImageFont.load_default(FONT_PIXELS)
    end = max(height - LOWEST_LINE_PIXELS, MARGIN_PIXELS + 1)
    for i, top in enumerate(range(MARGIN_PIXELS, end, LINE_PIXELS)):
        line = f"Invoice {1000 + 37 * i}: forty boxes of blue pencils, sent by rail"
        ImageDraw.Draw(image).text((MARGIN_PIXELS, top), line[: 54 - 7 * i % 40], "black", font)
    pixels = np.asarray(image, np.float32).transpose(2, 0, 1) / 127.5 - 1
    return np.ascontiguousarray(pixels[None].repeat(batch, 0), np.float32)
