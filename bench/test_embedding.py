"""What patrec costs the process that it is in."""

import _thread
import os
import subprocess
import sys
import threading
import time

import numpy as np
import pytest

import patrec
from bench.report import duration

FIRST_USES = {
    "search": "patrec.NeighborIndex([[0.0, 1]]).query([[1.0, 0]])",
    "trap": "patrec.trap(numpy.zeros((9, 9, 4), 'uint8'))",
}


@pytest.mark.parametrize("use", FIRST_USES)
def test_import_and_first(compare, use):
    def start(program):
        return subprocess.run([sys.executable, "-c", program]).returncode

    def both_ran(ours, theirs):
        assert ours == theirs == 0

    compare(
        lambda: start(f"import numpy, patrec; {FIRST_USES[use]}"),
        {"import numpy": lambda: start("import numpy")},
        check=both_ran,
        target=1 / 1.5,
    )


@pytest.mark.full
@pytest.mark.parametrize("cache", ["empty", "filled"])
def test_first_kernel_matrix(compare, tmp_path, cache):
    """A whole process. The promises are 3 s with an empty cache, and 1 s with a filled one."""
    points = "import numpy; X = numpy.linspace(0, 1, 50_000).reshape(1000, 50)"

    def start(program):
        folder = tmp_path / (os.urandom(4).hex() if cache == "empty" else "kept")
        command = [sys.executable, "-c", f"{points}; {program}; print(K.sum())"]
        return float(
            subprocess.check_output(command, env=os.environ | {"NUMBA_CACHE_DIR": str(folder)})
        )

    compare(
        lambda: start("import patrec; K = patrec.kernel_matrix(X)"),
        {
            "scikit-learn": lambda: start(
                "from sklearn.metrics.pairwise import *; K = rbf_kernel(X)"
            )
        },
        check=np.testing.assert_allclose,
        target=1 / 3 if cache == "empty" else 1,
    )


@pytest.mark.full
@pytest.mark.parametrize("call", ["build", "scan", "tree", "manhattan", "matvec", "trap"])
def test_ctrl_c(benchmark, rng, call):
    """Records the longest wait from a Ctrl-C to its KeyboardInterrupt. The promise is 0.1 s."""
    X = rng.random((400_000, 128), np.float32)
    few_dimensions = X.reshape(-1, 8)[:, :3].copy()
    stored = {"tree": few_dimensions}.get(call, X)
    index = patrec.NeighborIndex(stored, "manhattan" if call == "manhattan" else "euclidean")
    page = rng.integers(0, 256, (6000, 6000, 4), np.uint8)
    work = {
        "build": lambda: patrec.NeighborIndex(few_dimensions),
        "matvec": lambda: patrec.kernel_matvec(X[:20_000], X, X[:, 0]),
        "trap": lambda: patrec.trap(page, 8),
    }.get(call, lambda: index.query(stored, 10))
    patrec.kernel_matvec(X[:300], X[:3000], X[:3000, 0])
    waits = []

    def interrupt_once():
        delay = rng.uniform(0.05, 0.6)
        due = time.perf_counter() + delay
        try:
            threading.Timer(delay, _thread.interrupt_main).start()
            while True:
                work()
        except KeyboardInterrupt:
            waits.append(time.perf_counter() - due)

    benchmark.pedantic(interrupt_once, rounds=8)
    benchmark.extra_info["figure"] = (
        f"the longest wait for Ctrl-C, in `{call}`",
        duration(max(waits)),
    )
    assert len(waits) == 8
