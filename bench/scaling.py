"""How the main calls scale with threads, as a Markdown table: python -m bench.scaling"""

import numpy as np

import patrec
from bench.measure import best_seconds
from bench.report import duration
from bench.search_peers import with_its_tree


def jobs(rng):
    """Yield a name, and a call that takes the number of threads."""
    noise = rng.standard_normal((104_000, 784), np.float32)
    wide = patrec.NeighborIndex(noise[4000:])
    yield "10-NN, 100,000 by 784, 4000 queries", lambda n: wide.query(noise[:4000], 10, threads=n)
    yield "the same, one query", lambda n: wide.query(noise[:1], 10, threads=n)
    cloud = rng.random((2_000_000, 3), np.float32)
    stored, queries = np.split(cloud, 2)
    tree = patrec.NeighborIndex(stored)
    yield "10-NN, a million 3-D points and queries", lambda n: tree.query(queries, 10, threads=n)
    yield "building that index", lambda n: with_its_tree(stored, n)

    X, Y = noise[:5000, :70].copy(), noise[5000:10_000, :70].copy()
    matrix = np.ones((5000, 5000), np.float32)
    yield "RBF, 5000 by 5000 by 70", lambda n: patrec.kernel_matrix(X, Y, out=matrix, threads=n)
    yield (
        "the same, 784 features",
        lambda n: patrec.kernel_matrix(noise[:5000], noise[5000:10_000], out=matrix, threads=n),
    )

    page = (80 * rng.integers(0, 4, (132, 102, 4), np.uint8)).repeat(50, 0).repeat(50, 1)
    trapped = page.copy()
    yield "trapping a 600 dpi page of squares", lambda n: patrec.trap(page, out=trapped, threads=n)
    yield "its edges", lambda n: patrec.classify_edges(page, threads=n)

    points, labels = noise.reshape(-1, 32)[:1_000_000], rng.integers(0, 10, 1_000_000)
    yield (
        "Gaussian classes, a million by 32",
        lambda n: patrec.GaussianBayesClassifier(n_jobs=n).fit(points, labels).predict(points),
    )
    yield (
        "k-means, the same, 10 iterations",
        lambda n: patrec.KMeans(50, init=points[:50], max_iter=10, n_jobs=n).fit(points),
    )


def main():
    counts = [2**power for power in range(1, patrec.default_threads().bit_length())]
    print("| work | 1 thread |", *(f"{count} |" for count in counts))
    print("|---" * (2 + len(counts)) + "|")
    for name, call in jobs(np.random.default_rng(0)):
        call(None)
        one, *more = (best_seconds(lambda n=n, call=call: call(n), 1)[0] for n in [1, *counts])
        print(
            f"| {name} | {duration(one)} |", *(f"{one / each:.1f}x |" for each in more), flush=True
        )


if __name__ == "__main__":
    main()
