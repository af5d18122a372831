"""Every way of calling `trap` gives what the twin gives."""

import functools
import itertools

import numpy as np
import pytest
from PIL import Image

from patrec import reference, trap, trap_strips
from patrec.image import classify_traps, trap_halo
from patrec.reference.image import classify_traps as twin_kinds
from tests.image.pages import TURNS, artwork, as_dtype, layouts

CASES = {
    "default": (4, {}),
    "narrow": (4, {"width": 1}),
    "wide": (4, {"width": 5}),
    "x-and-y": (4, {"width": (1, 3)}),
    "y-only": (4, {"width": (0, 2)}),
    "wide-black": (4, {"width": 1, "black_width": (4, 3)}),
    "narrow-black": (4, {"width": 3, "black_width": 1}),
    "full": (4, {"reduction": 0, "step_limit": 0}),
    "limited": (4, {"reduction": 0.3, "ink_limit": 2.2, "step_limit": 0.35}),
    "duotone": (2, {"densities": (0.4, 1.2)}),
    "no-yellow": (4, {"densities": (0.6, 0.7, 0, 1.5)}),
    "spots": (6, {"ink_limit": 3}),
    "alpha": (5, {"densities": (0.61, 0.76, 0.16, 1.7, 0)}),
    "many-spots": (10, {}),
}


@functools.cache
def case(name, height, width):
    inks, settings = CASES[name]
    page = artwork(len(name) + width, height, width, inks, soft=width % 2, grain=True)
    return page, reference.trap(page, **settings)


@pytest.mark.parametrize("name", CASES)
def test_matches_the_twin(isa, threads, name):
    for size in (34, 35), (9, 66):
        page, expected = case(name, *size)
        assert np.array_equal(trap(page, threads=threads, **CASES[name][1]), expected)
    assert (case(name, 34, 35)[0] != case(name, 34, 35)[1]).any()


def test_matches_the_twin_on_tiny_pages(isa):
    for size in itertools.product([1, 2, 5], [1, 2, 3, 15, 16, 17]):
        page, expected = case("default", *size)
        assert np.array_equal(trap(page), expected)
    assert trap(page[:0]).shape == (0, 17, 4)
    assert trap(page[:, :0]).shape == (5, 0, 4)


@pytest.mark.parametrize("name", ["default", "wide-black", "spots"])
def test_kinds_match_the_twin_and_the_trap(name):
    page, trapped = case(name, 34, 35)
    kinds = classify_traps(page, **CASES[name][1])
    assert np.array_equal(kinds, twin_kinds(page, **CASES[name][1]))
    assert np.array_equal(kinds != 0, (page != trapped).any(axis=2))


@pytest.mark.parametrize("turn", TURNS)
def test_turns_with_the_page(turn):
    page = artwork(0, 150, 131, soft=True, grain=True)
    for width in 1, 2, 8:
        assert np.array_equal(trap(turn(page).copy(), width), turn(trap(page, width)))


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float16, np.float32, np.float64])
@pytest.mark.parametrize("inks", [4, 5])
def test_decides_at_8_bits_and_keeps_untouched_values(isa, dtype, inks):
    levels = artwork(1, 40, 53, inks, soft=True)
    page, trapped = as_dtype(levels, dtype), trap(levels, (1, 2))
    scaled = trapped / 255 if page.dtype.kind == "f" else trapped * (np.iinfo(dtype).max / 255)
    expected = np.where(trapped != levels, scaled.astype(dtype), page)
    for view in layouts(page):
        result = trap(view, (1, 2))
        assert result.dtype == dtype
        assert np.array_equal(result, expected)
        if view.flags.writeable:
            assert trap(view, (1, 2), out=view) is view
            assert np.array_equal(view, expected)


@pytest.mark.parametrize("width", [1, 2, 8, 32])
def test_in_place_and_overlapping_outputs(threads, width):
    buffer = np.tile(artwork(2, 101, 50, soft=True), (8, 1, 1))
    page = buffer[1:].copy()
    expected = trap(page, width, threads=1)
    assert np.array_equal(page, buffer[1:])
    assert np.array_equal(trap(page, width, page, threads=threads), expected)
    assert np.array_equal(trap(buffer[1:], width, buffer[:-1], threads=threads), expected)


@pytest.mark.parametrize("heights", [[1], [7], [0, 64, 2], [500]])
@pytest.mark.parametrize("width", [2, (1, 7)])
def test_strips_give_the_whole(threads, heights, width):
    page = artwork(3, 330, 40, soft=True)
    stops = itertools.takewhile(lambda y: y < 330, itertools.accumulate(itertools.cycle(heights)))
    strips = np.split(page, list(stops))

    def from_one_buffer():
        buffer = np.empty_like(page)
        for strip in strips:
            buffer[: len(strip)] = strip
            yield buffer[: len(strip)]

    result = list(trap_strips(from_one_buffer(), width, threads=threads))
    assert [len(strip) for strip in result] == [len(strip) for strip in strips]
    assert np.array_equal(np.concatenate(result), trap(page, width))


def test_strips_stream():
    strip = artwork(4, 10, 20)
    assert next(trap_strips(itertools.repeat(strip))).shape == strip.shape
    assert list(trap_strips([])) == []
    with pytest.raises(ValueError, match="strip 1 has uint8 rows of shape"):
        list(trap_strips([strip, strip[:, 1:]]))


@pytest.mark.parametrize("settings", [{"width": 1}, {"width": (2, 4), "black_width": 3}])
def test_tiles_with_the_halo_give_the_whole(settings):
    page = artwork(5, 120, 120, soft=True, grain=True)
    whole, (rows, columns) = trap(page, **settings), trap_halo(**settings)
    for y, x in itertools.product(range(12, 100, 7), repeat=2):
        tile = trap(page[y - rows : y + 7 + rows, x - columns : x + 7 + columns], **settings)
        assert np.array_equal(tile[rows:-rows, columns:-columns], whole[y : y + 7, x : x + 7])


def test_takes_a_pillow_image_and_reports_progress():
    page, seen = artwork(6, 30, 30), []
    result = trap(Image.fromarray(page, "CMYK"), progress=lambda *counts: seen.append(counts))
    assert np.array_equal(result, trap(page))
    assert seen[-1] == (30, 30)
