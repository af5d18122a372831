import functools
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import patrec
from patrec import Edge, classify_edges, reference
from tests.image.pages import BLACK, CYAN, PAPER, TURNS, artwork, as_dtype, layouts, stripes


@functools.cache
def case(height, width, inks):
    page = artwork(width, height, width, inks, soft=width % 2, grain=True)
    return page, reference.classify_edges(page, tolerance=6)


@pytest.mark.parametrize("inks", [1, 3, 4, 6, 11])
def test_matches_the_twin(isa, threads, inks):
    for height, width in [(1, 1), (2, 3), (3, 15), (1, 64), (5, 17), (4, 65), (19, 33), (3, 260)]:
        page, expected = case(height, width, inks)
        assert np.array_equal(classify_edges(page, tolerance=6, threads=threads), expected)


@pytest.mark.parametrize("density", [0.1, 0.3, 0.5])
def test_matches_the_twin_on_random_patterns(density):
    page = np.random.default_rng(0).random((50, 60)) < density
    assert np.array_equal(classify_edges(page), reference.classify_edges(page))


def test_every_width_gives_the_same_interior(isa):
    page = artwork(0, 9, 140, soft=True)
    whole = classify_edges(page)
    for width in range(3, 140):
        assert np.array_equal(classify_edges(page[:, :width])[:, :-2], whole[:, : width - 2])


def test_names_the_shapes():
    row = classify_edges(stripes((CYAN, 5), (BLACK, 4), (PAPER, 1), (BLACK, 4)))[5]
    names = "FLAT FLAT FLAT EDGE_2 EDGE_1 EDGE_1 EDGE_2 EDGE_2 EDGE_1 THIN_LINE EDGE_1 EDGE_2 FLAT"
    assert [Edge(label).name for label in row[:-1]] == names.split()
    square = np.zeros((16, 16), np.uint8)
    square[4:12, 4:12] = 255
    assert classify_edges(square)[[4, 3], [4, 3]].tolist() == [Edge.CORNER, Edge.NOTCH]
    noise = np.random.default_rng(0).integers(0, 256, (30, 30, 4), dtype=np.uint8)
    assert (classify_edges(noise)[2:-2, 2:-2] == Edge.TEXTURE).all()
    assert (classify_edges(100 + noise % 20) == Edge.FLAT).all()


@pytest.mark.parametrize("turn", TURNS)
def test_turns_with_the_page(turn):
    for page in artwork(1, 90, 70, soft=True), np.random.default_rng(0).random((200, 300)) < 0.2:
        assert np.array_equal(classify_edges(turn(page).copy()), turn(classify_edges(page)))


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float16, np.float32, np.float64])
@pytest.mark.parametrize("inks", [1, 4, 5])
def test_depth_and_layout_change_nothing(isa, dtype, inks):
    page = artwork(2, 30, 41, inks, soft=True, grain=True)
    for view in layouts(as_dtype(page, dtype)):
        assert np.array_equal(classify_edges(view, tolerance=4), classify_edges(page, tolerance=4))


def test_every_16_bit_value_rounds_to_the_nearest_level(isa):
    values = np.arange(65536).repeat(3)
    page = np.stack([values, np.rint(values / 257) * 257]).astype(np.uint16)
    edges = classify_edges(page, tolerance=0)
    assert np.array_equal(edges, classify_edges(np.rint(page / 257).astype(np.uint8), tolerance=0))


def test_takes_pillow_images_and_empty_pages():
    page = artwork(3, 20, 30)
    assert np.array_equal(classify_edges(Image.fromarray(page, "CMYK")), classify_edges(page))
    ink = page[..., 0] > 100
    assert np.array_equal(classify_edges(Image.fromarray(ink)), classify_edges(ink))
    assert classify_edges(page[:0]).shape == (0, 30)
    assert classify_edges(page[:, :0]).shape == (20, 0)


def test_the_table_is_a_patch_table_with_no_padding():
    table = patrec.edge_table()
    assert table.entries.shape == (51, 65536)
    assert 3.3e6 < table.nbytes < 3.8e6
    page = artwork(4, 20, 30)
    assert np.array_equal(table.apply(page), classify_edges(page))


@pytest.mark.parametrize(
    ("page", "message"),
    [
        (np.zeros(5, np.uint8), r"page must be \(height, width\)"),
        (np.zeros((4, 30, 30), np.uint8), "channels, on its last axis"),
        (np.zeros((3, 3), np.int64), "uint8, uint16 or float"),
        (np.array([[0, 0], [0, np.nan]]), "NaN in row 1"),
        (np.full((2, 2, 4), np.inf, np.float32), "infinity"),
        (np.full((2, 2, 4), 255.0), "from 0 to 1; got 255"),
    ],
)
def test_refuses(isa, page, message):
    with pytest.raises(ValueError, match=message):
        classify_edges(page)


def test_images_need_only_numpy():
    code = (
        "import sys, numpy, patrec; page = numpy.zeros((9, 9, 4), 'u1');"
        "patrec.trap(page); patrec.classify_edges(page);"
        "assert not {'sklearn', 'scipy', 'numba', 'PIL', 'tifffile'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
