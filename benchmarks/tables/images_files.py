"""Reading Fashion-MNIST, and writing a sheet of images."""

from __future__ import annotations

import gzip
import zlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageDraw
from torch import Tensor

from benchmarks.tables.images_measures import as_bytes
from ppd_ros.errors import PpdError
from ppd_ros.scene.output import new_file

SIDE = 28  # [pixels]
IDX_HEADER = 16  # [bytes] a magic number, the count, rows and columns
SHOWN = 16  # images in a row of the sheet
MARGIN = 200  # [pixels] for the labels


def read_images(path: Path, least: int) -> Tensor:
    """A gzipped IDX file as (count, 1, 28, 28) in [-1, 1]."""
    try:
        pixels = np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=IDX_HEADER)
        images = pixels.reshape(-1, 1, SIDE, SIDE)
    except (OSError, EOFError, ValueError, zlib.error) as error:
        raise PpdError(
            f"{path}: cannot be read as images of {SIDE} × {SIDE} ({error}); install Debian's "
            "dataset-fashion-mnist, or give the folder of its files with --data"
        ) from error
    if len(images) < least:
        raise PpdError(f"{path}: has {len(images)} images; at least {least} are needed")
    return torch.tensor(images) / 127.5 - 1


def write_sheet(path: Path, rows: Mapping[str, Tensor]) -> None:
    """A labelled row of the first images of each kind, pixel for pixel."""
    sheet = Image.new("L", (MARGIN + SHOWN * SIDE, len(rows) * SIDE), "white")
    for row, (label, images) in enumerate(rows.items()):
        sheet.paste(Image.fromarray(np.hstack(as_bytes(images[:SHOWN]))), (MARGIN, row * SIDE))
        ImageDraw.Draw(sheet).text((4, row * SIDE + SIDE // 4), label, "black")
    with new_file(path) as draft:
        sheet.save(draft, "PNG", optimize=True)
