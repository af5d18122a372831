import re
import subprocess
import sys

import numpy as np
from PIL import Image

import patrec
from patrec.cli import main


def test_info():
    lines = subprocess.check_output(
        [sys.executable, "-m", "patrec", "info"], text=True
    ).splitlines()
    assert lines == [
        f"patrec {patrec.__version__}",
        f"instruction set: {patrec.instruction_set()}",
        f"threads: {patrec.default_threads()}",
    ]


def test_demo(capsys, tmp_path):
    assert main(["demo", "--out", str(tmp_path)]) == 0
    ours, theirs = map(float, re.findall(r"accuracy ([\d.]+)%", capsys.readouterr().out))
    assert ours > 98
    assert abs(ours - theirs) < 0.3
    with Image.open(tmp_path / "patrec-edges.png") as edges:
        assert set(np.unique(edges)) == set(patrec.Edge)
    with Image.open(tmp_path / "patrec-trap.png") as preview:
        halves = np.hsplit(np.asarray(preview)[34:200].min(axis=2) == 255, 2)
        assert halves[0].sum() > 3 * halves[1].sum()


def test_a_missing_extra_gets_one_line(capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "tifffile", None)
    assert main(["demo"]) == 1
    assert (
        capsys.readouterr().err
        == "patrec: demo needs the image extra: pip install 'patrec[image]'\n"
    )
