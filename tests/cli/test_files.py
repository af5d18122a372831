"""`patrec trap` and `patrec edges` on files as people save them."""

import tracemalloc

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

from patrec import classify_edges, trap
from patrec.cli import _pages, _tiff_strips, _tiff_writing, main
from patrec.image import PROCESS_DENSITIES
from tests.image.pages import CYAN, MAGENTA, artwork, as_dtype, stripes

PAGE = artwork(0, 150, 70, soft=True)


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=[3000, 1 << 22], ids=["many-strips", "one-strip"])
def strip_bytes(request, monkeypatch):
    for module in _pages, _tiff_strips, _tiff_writing:
        monkeypatch.setattr(module, "STRIP_BYTES", request.param)
    monkeypatch.setattr(_tiff_writing, "_SEGMENT_BYTES", request.param // 3)


def save(page, name="in.tif", planar=False, **options):
    data = np.moveaxis(page, 2, 0) if planar else page
    tifffile.imwrite(name, data, photometric="separated", planarconfig=1 + planar, **options)


def load(name="out.tif", number=0):
    with tifffile.TiffFile(name) as tiff:
        page = tiff.pages[number]
        return np.moveaxis(page.asarray(), 0, 2) if page.planarconfig == 2 else page.asarray()


def run(command="trap in.tif out.tif"):
    assert main(command.split()) == 0


def refusal(capsys, command="trap in.tif out.tif"):
    assert main(command.split()) == 1
    [line] = capsys.readouterr().err.splitlines()
    return line


FORMS = [
    {},
    {"rowsperstrip": 7},
    {"compression": "lzw", "rowsperstrip": 16},
    {"compression": "lzw", "predictor": True, "byteorder": ">"},
    {"compression": "zlib", "rowsperstrip": 150, "predictor": True, "byteorder": ">"},
    {"compression": "deflate", "rowsperstrip": 61, "planar": True},
    {"compression": "packbits"},
    {"compression": "zstd", "tile": (32, 48), "planar": True},
    {"tile": (16, 16), "bigtiff": True},
    {"tile": (256, 256), "compression": "zlib", "predictor": True},
    {"planar": True, "byteorder": ">"},
]


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
@pytest.mark.parametrize("form", FORMS, ids=str)
def test_every_form_gives_the_same_pixels_and_is_kept(strip_bytes, form, dtype):
    page = as_dtype(PAGE, dtype)
    save(page, **form)
    run()
    assert load().dtype == dtype
    assert np.array_equal(load(), trap(page))
    with tifffile.TiffFile("in.tif") as before, tifffile.TiffFile("out.tif") as after:
        for name in "compression", "planarconfig", "tile", "photometric":
            assert getattr(after.pages[0], name) == getattr(before.pages[0], name)
    run("edges in.tif edges.tif")
    assert np.array_equal(tifffile.imread("edges.tif"), classify_edges(page))


@pytest.mark.parametrize(
    "compression", ["raw", "tiff_lzw", "tiff_adobe_deflate", "packbits", "jpeg"]
)
def test_agrees_with_libtiff(strip_bytes, compression):
    Image.fromarray(PAGE, "CMYK").save("in.tif", compression=compression)
    run()
    with Image.open("in.tif") as before, Image.open("out.tif") as after:
        assert after.mode == "CMYK"
        assert np.array_equal(after, trap(before))


@pytest.mark.parametrize("byteorder", "<>")
def test_keeps_pages_profile_resolution_and_tags(byteorder):
    profile = bytes(range(256))
    tags = [
        (274, "H", 1, 3, True),
        (315, "s", 0, "Zoë".encode(), True),
        (37724, 7, 5, b"layer", True),
    ]
    with tifffile.TiffWriter("in.tif", byteorder=byteorder) as writer:
        common = {
            "photometric": "separated",
            "iccprofile": profile,
            "extratags": tags,
            "metadata": None,
        }
        writer.write(PAGE, resolution=(600, 1200), description="first", **common)
        writer.write(PAGE[::9, ::9, :3], subfiletype=1)
        writer.write(PAGE[:50], resolution=(354.33, 354.33), resolutionunit="centimeter", **common)
    run()
    assert np.array_equal(load(), trap(PAGE, (2, 4)))
    assert np.array_equal(load(number=1), trap(PAGE[:50], 3))
    with tifffile.TiffFile("out.tif") as tiff:
        first, second = tiff.pages
        assert (first.resolution, first.description) == ((600, 1200), "first")
        assert (second.resolution[0], second.resolutionunit) == (pytest.approx(354.33), 3)
        assert second.iccprofile == first.iccprofile == profile
        assert [first.tags.valueof(code) for code in (274, 315, 37724)] == [3, "Zoë", None]


@pytest.mark.parametrize(
    ("dpi", "options", "settings"),
    [
        (None, "", {"width": 2}),
        (1, "", {"width": 2}),
        (72, "", {"width": 1}),
        (1200, "--width 3", {"width": 3}),
        (1200, "--width 0.1mm", {"width": 5}),
        (600, "--width 1px,0.5PT --black-width 3px", {"width": (1, 4), "black_width": 3}),
        (600, "--step-limit 40% --reduction 0.2", {"step_limit": 0.4, "reduction": 0.2}),
        (
            600,
            "--ink-limit 180% --densities 1,.5,.2,2",
            {"ink_limit": 1.8, "densities": (1, 0.5, 0.2, 2)},
        ),
    ],
)
def test_settings(dpi, options, settings):
    save(PAGE, resolution=dpi and (dpi, dpi))
    run(f"trap in.tif out.tif {options}")
    assert np.array_equal(load(), trap(PAGE, **settings))


@pytest.mark.parametrize("width", ["0,25pt", "0.25", "2in", "-1px", "1px,2px,3px"])
def test_an_unclear_width_is_a_usage_error(capsys, width):
    with pytest.raises(SystemExit, match="2"):
        main(["trap", "in.tif", "out.tif", f"--width={width}"])
    assert "write it as 2px" in capsys.readouterr().err


def test_spots_are_inks_and_alpha_is_not():
    page = artwork(1, 60, 60, 6)
    save(page, extrasamples=["unassalpha", "unspecified"])
    run()
    assert np.array_equal(load(), trap(page, densities=(*PROCESS_DENSITIES, 0, 0.7)))
    assert np.array_equal(load()[..., 4], page[..., 4])
    with tifffile.TiffFile("out.tif") as tiff:
        assert tiff.pages[0].extrasamples == (2, 0)


def test_named_inks_may_come_in_any_order():
    names = b"Black\0Yellow\0Magenta\0Cyan\0"
    save(PAGE[..., ::-1], extratags=[(332, "H", 1, 2, True), (333, "s", 0, names, True)])
    run()
    assert np.array_equal(load(), trap(PAGE[..., ::-1], densities=PROCESS_DENSITIES[::-1]))


def test_jpeg_ink_has_the_right_sign_with_or_without_adobes_marker(tmp_path):
    page = stripes((CYAN, 16), (MAGENTA, 16), height=16)
    Image.fromarray(page, "CMYK").save("adobe.jpg", quality=100, dpi=(300, 300), icc_profile=b"icc")
    plain = imagecodecs.jpeg8_encode(page, 100, colorspace="cmyk", outcolorspace="cmyk")
    marker = plain.index(b"Adobe") - 4
    (tmp_path / "plain.jpg").write_bytes(plain[:marker] + plain[marker + 16 :])
    run("trap adobe.jpg plain.jpg out")
    assert np.array_equal(load("out/adobe.tif"), trap(page, 1))
    assert np.array_equal(load("out/plain.tif"), trap(page, 2))
    with tifffile.TiffFile("out/adobe.tif") as tiff:
        assert (tiff.pages[0].iccprofile, tiff.pages[0].resolution) == (b"icc", (300, 300))


def test_public_files(shared_data):
    assert main(["trap", *map(str, (shared_data / "cmyk").iterdir()), "out"]) == 0
    flower = tifffile.imread(shared_data / "cmyk" / "flower-separated-contig-16.tif")
    for layout in "contig", "planar":
        assert np.array_equal(load(f"out/flower-separated-{layout}-16.tif"), trap(flower, 1))
    assert load("out/pil_sample_cmyk.tif")[0, 0] == pytest.approx([0, 242, 230, 0], abs=3)


@pytest.mark.parametrize("name", ["in.tif", "in.png"])
@pytest.mark.parametrize("mode", ["RGB", "RGBA", "L", "P", "1"])
def test_only_edges_takes_other_colours(capsys, strip_bytes, name, mode):
    image = Image.fromarray(PAGE[..., :3]).convert(mode)
    image.save(name)
    assert "convert it to CMYK first" in refusal(capsys, f"trap {name} out.tif")
    run(f"edges {name} out.png --tolerance 30")
    with Image.open("out.png") as edges:
        colours = image.convert("RGB") if mode == "P" else image
        assert np.array_equal(edges, classify_edges(colours, tolerance=30))


@pytest.mark.parametrize("writer", ["tifffile", "pillow", "jpeg"])
def test_a_file_cut_short_anywhere_is_refused_and_nothing_is_lost(capsys, tmp_path, writer):
    image = Image.fromarray(PAGE[:12, :12], "CMYK")
    if writer == "tifffile":
        for _ in range(2):
            save(PAGE[:12, :12], append=True, metadata=None, iccprofile=bytes(200), rowsperstrip=4)
    elif writer == "pillow":
        image.save(
            "in.tif",
            compression="tiff_lzw",
            save_all=True,
            append_images=[image],
            icc_profile=b"p" * 200,
        )
    else:
        image.save("in.tif", "JPEG")
    whole = (tmp_path / "in.tif").read_bytes().rstrip(b"\0")
    (tmp_path / "out.tif").write_text("old")
    for size in range(0, len(whole) - 2, 7):
        (tmp_path / "in.tif").write_bytes(whole[:size])
        line = refusal(capsys)
        assert line.startswith(
            ("patrec: in.tif: truncated or damaged", "patrec: in.tif: not a TIFF")
        )
    assert (tmp_path / "out.tif").read_text() == "old"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.tif", "out.tif"]


@pytest.mark.parametrize("rows", [10, 150])
def test_damage_found_late_leaves_the_old_output(capsys, strip_bytes, tmp_path, rows):
    save(PAGE, compression="zlib", rowsperstrip=rows)
    data = bytearray((tmp_path / "in.tif").read_bytes())
    data[-40] ^= 1
    (tmp_path / "in.tif").write_bytes(data)
    (tmp_path / "out.tif").write_text("old")
    assert "damaged" in refusal(capsys)
    assert (tmp_path / "out.tif").read_text() == "old"
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize(("side", "compression"), [(2**31, None), (70_000, None), (40_000, "lzw")])
def test_absurd_sizes_are_refused(capsys, side, compression):
    save(PAGE, compression=compression)
    with tifffile.TiffFile("in.tif", mode="r+") as tiff:
        for tag in "ImageWidth", "ImageLength", "RowsPerStrip":
            tiff.pages[0].tags[tag].overwrite(side)
    assert "too large" in refusal(capsys)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("trap missing.tif out.tif", "missing.tif: No such file"),
        ("trap in.tif missing/out.tif", "missing/out.tif: No such file"),
        ("trap in.tif out.jpg", "OUT must end in .tif"),
        ("trap in.tif in.tif in.tif", "OUT must be a folder"),
        ("trap in.tif ./in.tif out/", "would both be written"),
        ("trap in.tif out.tif --width 1pt", "gives no resolution"),
        ("trap in.tif out.tif --width 40px", "the limit is 32"),
        ("trap in.tif out.tif --densities 1,1", "4 inks, but --densities has 2"),
        ("trap in.tif out.tif --step-limit 10", "from 0 to 1"),
        ("trap in.tif out.tif --preview in.tif", "--preview takes"),
        ("trap in.tif out.tif --preview missing/p.png", "missing/p.png: No such file"),
        ("edges in.tif out.png", "2 pages"),
    ],
)
def test_refuses(capsys, tmp_path, command, message):
    for _ in range(2):
        save(PAGE, append=True, metadata=None)
    assert message in refusal(capsys, command)
    assert [path.name for path in tmp_path.iterdir()] == ["in.tif"]


def test_several_files_previews_and_a_bad_one_among_them(capsys, tmp_path):
    save(PAGE, "a.tif")
    save(as_dtype(PAGE, np.uint16), "b.TIFF", planar=True)
    assert "missing.tif" in refusal(capsys, "trap a.tif missing.tif b.TIFF out --preview")
    assert np.array_equal(load("out/a.tif"), trap(PAGE))
    with Image.open("out/a-preview.png") as a, Image.open("out/b-preview.png") as b:
        assert a.size == b.size == (286, 300)
        assert not np.array_equal(np.asarray(a)[:, :140], np.asarray(a)[:, -140:])


def test_output_may_be_the_input_and_a_terminal_gets_a_bar(capsys, monkeypatch):
    save(PAGE)
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    run("trap in.tif in.tif")
    assert np.array_equal(load("in.tif"), trap(PAGE))
    printed = capsys.readouterr()
    assert printed.out == "in.tif: 1 page, trapped 2 by 2 px\n"
    assert "/150" in printed.err


@pytest.mark.parametrize(
    "form",
    [{}, {"planar": True}, {"tile": (64, 64)}, {"compression": "zlib", "rowsperstrip": 9000}],
    ids=str,
)
def test_holds_a_small_part_of_the_page(monkeypatch, form):
    for module in _pages, _tiff_strips, _tiff_writing:
        monkeypatch.setattr(module, "STRIP_BYTES", 1 << 16)
    page = np.tile(PAGE, (60, 8, 1))
    save(page, **form)
    classify_edges(PAGE)
    tracemalloc.start()
    run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < page.nbytes / 5
