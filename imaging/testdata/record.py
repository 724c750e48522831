"""Writes the sample images, and what Pillow makes of them, into this folder."""

import json
import random
import zlib
from pathlib import Path

from PIL import Image, ImageOps

HERE = Path(__file__).parent
FILTERS = ["BILINEAR", "BICUBIC", "LANCZOS", "NEAREST"]


def pattern(width: int, height: int) -> Image.Image:
    """The same noise as pattern in imaging_test.go."""
    return Image.frombytes("RGB", (width, height), bytes((i * i * 7 + i * 131) % 251 for i in range(width * height * 3)))


def resizes() -> list[dict[str, object]]:
    draw = random.Random(1)
    sizes = [(640, 480, 224, 224), (3, 400, 5, 7), (1, 1, 4, 3), (9, 7, 9, 7), (9, 7, 1, 1), (6, 4, 9, 6), (14, 10, 7, 5)]
    sizes += [(draw.randint(1, 90), draw.randint(1, 90), draw.randint(1, 90), draw.randint(1, 90)) for _ in range(40)]
    return [{"From": s[:2], "To": s[2:],
             "CRC": [zlib.crc32(pattern(*s[:2]).resize(s[2:], Image.Resampling[f]).tobytes()) for f in FILTERS]} for s in sizes]


def files() -> dict[str, list[int]]:
    """Each file's width, height and RGB bytes."""
    base = pattern(3, 2).resize((7, 5), Image.Resampling.BICUBIC)
    clear = base.copy()
    clear.putalpha(pattern(7, 5).convert("L").point(lambda p: p if p > 110 else 0))
    images = {"rgb.png": base, "rgba.png": clear, "palette.png": clear.quantize(8), "gray.png": base.convert("L"),
              "gray_alpha.png": clear.convert("LA"), "rgb.jpg": base, "gray.jpg": base.convert("L"), "cmyk.jpg": base.convert("CMYK"),
              "rgb.webp": base, "rgba.webp": clear, "rgb.bmp": base, "gray.bmp": base.convert("L"), "rgb.tif": base, "rgba.tif": clear,
              "palette.gif": base.quantize(8)}
    for name, image in images.items():
        image.save(HERE / name)
    names = list(images)
    for orientation, extension in [(n, "png") for n in range(2, 9)] + [(6, "jpg"), (6, "webp"), (7, "tif")]:
        exif = Image.Exif()
        exif.endian = "<" if orientation % 2 else ">"
        exif[0x10F], exif[0x112] = "camera", orientation
        names.append(f"turned_{orientation}.{extension}")
        base.save(HERE / names[-1], exif=exif)
    read = {name: ImageOps.exif_transpose(Image.open(HERE / name)).convert("RGB") for name in names}
    return {name: [*image.size, *image.tobytes()] for name, image in read.items()}


(HERE / "pillow.json").write_text(json.dumps({"Resizes": resizes(), "Files": files()}, separators=(",", ":")) + "\n")
