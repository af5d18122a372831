"""Judge patrec's traps and Ghostscript's on whole pages: python -m bench.trap_quality [SEED...]

Prints a Markdown table, and fails if a target is missed. Takes a minute or two a page.
"""

import itertools
import sys
import tempfile
from pathlib import Path

import tifffile

import patrec
from bench import make_page, press


def main(seeds):
    print(
        "| page | trapper | gaps | fringes | ink on paper | distortion |\n|---|---|---|---|---|---|"
    )
    met = True
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "page.tif"
        for seed, antialias in itertools.product(seeds, (False, True)):
            make_page.render(path, seed, antialias=antialias)
            page = tifffile.imread(path)
            make_page.render(path, seed, antialias=antialias, gs_trap=2)
            ours = press.score(page, patrec.trap(page))
            theirs = press.score(page, tifffile.imread(path))
            for name, score in ("patrec", ours), ("Ghostscript", theirs):
                figures = " | ".join(f"{figure:,.0f}" for figure in score)
                print(
                    f"| seed {seed}{', anti-aliased' * antialias} | {name} | {figures} |",
                    flush=True,
                )
            met &= 50 * (ours.gaps + ours.fringes) <= theirs.gaps + theirs.fringes
            met &= ours.distortion <= theirs.distortion and ours.ink_on_paper == 0
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main([int(seed) for seed in sys.argv[1:]] or [0]))
