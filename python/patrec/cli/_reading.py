"""Opens image files: TIFF with tifffile, a strip at a time, and the rest whole, with Pillow."""

import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from numpy.typing import NDArray

from . import _tiff_strips
from ._pages import Page, Refusal, Storage, require_within_limits, strips_of
from ._tiff_strips import damage

_TIFF_MAGIC = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_LOSSLESS = (1, 5, 8, 32946, 32773, 34925, 50000)  # None, LZW, ZIP twice, PackBits, LZMA, Zstd.
_COLOURS = {0: "grey", 1: "grey", 2: "RGB", 3: "indexed colour", 5: "CMYK", 6: "RGB", 8: "Lab"}
_UNITS_PER_INCH = {2: 1, 3: 2.54}
_ORIENTATION, _X_RESOLUTION, _Y_RESOLUTION, _RESOLUTION_UNIT, _INK_NAMES = 274, 282, 283, 296, 333
# Tags that would be untrue of the output: the old file's free space and JPEG coding, and
# Photoshop's layers, which it would show in place of the trapped pixels.
_STALE_TAGS = {288, 289, 347, *range(512, 522), *range(529, 533), 37724}
_POINTER_TYPES = (13, 18)


@contextmanager
def open_pages(path: Path, threads: int | None) -> Iterator[list[Page]]:
    with path.open("rb") as file:
        is_tiff = file.read(4) in _TIFF_MAGIC
    if not is_tiff:
        yield [_whole_image(path)]
        return
    with _logged_errors() as errors:
        with damage():
            tiff = tifffile.TiffFile(path)
        with tiff:
            with damage():
                found = [page.aspage() for page in tiff.pages]
                # A thumbnail is no page, and would show the untrapped one.
                found = [page for page in found if not page.is_reduced] or found
                pages = [_tiff_page(page, threads) for page in found]
                if errors or not pages:
                    raise OSError(errors[0].split("> ")[-1] if errors else "no pages")
            yield pages


@contextmanager
def _logged_errors() -> Iterator[list[str]]:
    """tifffile skips the pages and tags that it cannot read, and only logs that it did."""
    errors: list[str] = []

    def keep(record: logging.LogRecord) -> bool:
        if record.levelno >= logging.ERROR:
            errors.append(record.getMessage())
        return False

    tifffile.logger().addFilter(keep)
    try:
        yield errors
    finally:
        tifffile.logger().removeFilter(keep)


def _tiff_page(page: Any, threads: int | None) -> Page:
    _tiff_strips.check(page)
    tags, samples = page.tags, page.samplesperpixel
    metadata: dict[str, Any] = {"extrasamples": _extra_samples(page)}
    dpi = None
    if _X_RESOLUTION in tags:
        resolution = [
            tags.valueof(_X_RESOLUTION),
            tags.valueof(_Y_RESOLUTION, tags.valueof(_X_RESOLUTION)),
        ]
        if all(all(fraction) for fraction in resolution):
            metadata |= {"resolution": resolution, "resolutionunit": page.resolutionunit}
            scale = _UNITS_PER_INCH.get(page.resolutionunit, 0)
            dpi = _plausible([scale * pixels / length for pixels, length in resolution])
    own = {
        _X_RESOLUTION,
        _Y_RESOLUTION,
        _RESOLUTION_UNIT,
        *_STALE_TAGS,
        *tifffile.TIFF.TAG_FILTERED,
    }
    metadata["extratags"] = [
        tag.astuple() for tag in tags if tag.code not in own and tag.dtype not in _POINTER_TYPES
    ]
    lossless = page.compression in _LOSSLESS
    storage = Storage(
        compression=page.compression if lossless else Storage.compression,
        predictor=2
        if page.predictor == 2 and page.compression != 1 and page.dtype.kind == "u"
        else 1,
        planar=page.planarconfig == 2,
        tile=page.tile
        if page.is_tiled and not (page.tilelength % 16 or page.tilewidth % 16)
        else None,
        byteorder=page.parent.byteorder,
        bigtiff=page.parent.is_bigtiff,
        metadata=metadata,
    )
    first_extra = samples - len(page.extrasamples)
    return Page(
        page.imagelength,
        page.imagewidth,
        samples,
        page.dtype,
        _COLOURS.get(page.photometric, "in another colour space"),
        dpi,
        storage,
        lambda: _tiff_strips.read(page, threads),
        ink_names=tuple(filter(None, str(tags.valueof(_INK_NAMES, "")).split("\0"))),
        alphas=tuple(i for i, kind in enumerate(page.extrasamples, first_extra) if kind),
    )


def _extra_samples(page: Any) -> list[int] | None:
    """The meaning of each channel after the fourth. A spot ink is "unspecified"."""
    return ([0] * page.samplesperpixel + list(page.extrasamples))[
        len(page.extrasamples) + 4 :
    ] or None


def _plausible(dpi: Any) -> tuple[float, float] | None:
    """Many programs write a resolution of 0 or 1 where they know none."""
    x, y = map(float, dpi)
    return (x, y) if 1 < x < math.inf and 1 < y < math.inf else None


def _whole_image(path: Path) -> Page:
    from PIL import Image, UnidentifiedImageError

    Image.MAX_IMAGE_PIXELS = None  # The limits here replace Pillow's.
    with damage():
        try:
            image = Image.open(path, formats=["JPEG", "PNG", "BMP", "PPM", "WEBP"])
        except UnidentifiedImageError:
            raise Refusal("not a TIFF, JPEG, PNG, BMP, PNM or WebP image") from None
    with image:
        width, height = image.size
        require_within_limits(height, width, 8 * height * width)
        with damage():
            pixels = np.atleast_3d(
                np.asarray(image.convert("RGBA") if image.mode == "P" else image)
            )
            orientation = image.getexif().get(_ORIENTATION)
    info = image.info
    # Adobe's JPEGs store ink inverted. Pillow undoes that, and does so in everyone else's too.
    if image.mode == "CMYK" and "adobe" not in info:
        pixels = 255 - pixels
    metadata = {"iccprofile": info.get("icc_profile")}
    if orientation in range(1, 9):
        metadata["extratags"] = [(_ORIENTATION, "H", 1, orientation, True)]
    if dpi := _plausible(info.get("dpi", (0, 0))):
        metadata |= {"resolution": dpi, "resolutionunit": 2}

    def strips() -> Iterator[NDArray]:
        return iter(strips_of(pixels))

    colours = (
        image.mode
        if pixels.shape[2] > 2 and image.mode != "P"
        else _COLOURS[3 if image.mode == "P" else 1]
    )
    return Page(
        height,
        width,
        pixels.shape[2],
        pixels.dtype,
        colours,
        dpi,
        Storage(metadata=metadata),
        strips,
    )
