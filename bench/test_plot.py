"""Each picture, made and rendered, beside the bare matplotlib calls that draw the same data."""

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from scipy import integrate, stats

import patrec
from patrec import plot

BESIDE = {"loc": "upper left", "bbox_to_anchor": (1, 1)}


def neighbors(rng):
    X = rng.random((5000, 28, 28))

    def plain(ax):
        distances = np.linalg.norm(X - X[0], axis=(1, 2))
        for place, row in enumerate([0, *distances.argsort()[:5]]):
            inset = ax.inset_axes((place / 6, 0, 0.15, 1), title=f"{distances[row]:.4g}")
            inset.imshow(X[row], "gray")
            inset.set_axis_off()
        ax.set_axis_off()

    return lambda ax: plot.neighbors(X, X[0], ax=ax), plain


def small_page(rng):
    return rng.choice(np.uint8([0, 255]), (20, 20, 4)).repeat(40, axis=0).repeat(40, axis=1)


def edge_map(rng):
    edges, palette = patrec.classify_edges(small_page(rng)), patrec.image.EDGE_PALETTE

    def plain(ax):
        ax.imshow(palette[edges])
        for edge in patrec.Edge:
            label = f"{edge.name} {np.mean(edges == edge):.1%}"
            ax.fill([], [], color=palette[edge] / 255, label=label)
        ax.legend(**BESIDE)

    return lambda ax: plot.edge_map(edges, ax=ax), plain


def misregistration(rng):
    page = small_page(rng)

    def plain(ax):
        ax.imshow(patrec.image.press_preview(page, patrec.trap(page)))
        ax.set_title("untrapped, trapped")

    return lambda ax: plot.misregistration(page, ax=ax), plain


def accuracy_intervals(rng):
    y = rng.integers(3, size=500)
    chosen = patrec.evaluation.select_classifier([np.abs, np.sign, np.square], y, y)

    def plain(ax):
        errors = np.abs(chosen.intervals.T - chosen.accuracies)
        ax.errorbar(chosen.accuracies, chosen.names, xerr=errors, fmt="o")
        ax.axvspan(*chosen.baseline_interval, alpha=0.2)
        ax.axvline(chosen.baseline, label="baseline: always 0")
        ax.set_xlabel("accuracy on 500 test points, with joint 95% intervals")
        ax.legend(**BESIDE)

    return lambda ax: plot.accuracy_intervals(chosen, ax=ax), plain


def class_densities(rng):
    laws = stats.norm(-1), stats.norm(1, 2)

    def plain(ax):
        x = np.linspace(-5, 7, 600)
        joint = np.array([law.pdf(x) / 2 for law in laws])
        error = integrate.quad(lambda t: min(law.pdf(t) for law in laws) / 2, -5, 7)[0]
        ax.plot(x, joint.T, label=["class 0", "class 1"])
        ax.fill_between(x, joint.min(axis=0), label=f"Bayes error {error:.1%}")
        ax.set(xlabel="x", ylabel="prior times density")
        ax.legend(**BESIDE)

    return lambda ax: plot.class_densities(laws, ax=ax), plain


def sequential_path(rng):
    ratios, test = rng.normal(0.125, 0.5, (200, 100)), patrec.bayes.SequentialTest()

    def plain(ax):
        for stream, length in zip(ratios, test.run(ratios).lengths, strict=True):
            ax.plot(np.append(0, stream[:length].cumsum()), marker="o", markevery=[-1])
        for level in (test.lower, test.upper):
            ax.axhline(level)
        ax.set(xlabel="observations", ylabel="sum of log likelihood ratios")

    return lambda ax: plot.sequential_path(test, ratios, ax=ax), plain


def rendered(draw):
    canvas = FigureCanvasAgg(Figure())
    draw(canvas.figure.subplots())
    canvas.draw()
    return canvas


def both_have_ink(*canvases):
    assert all((np.asarray(canvas.buffer_rgba()) < 255).mean() > 0.002 for canvas in canvases)


@pytest.mark.parametrize(
    "picture",
    [neighbors, edge_map, misregistration, accuracy_intervals, class_densities, sequential_path],
)
def test_plot(compare, rng, picture):
    ours, plain = picture(rng)
    finished = rendered(ours)

    def render_only():
        Figure().subplots()
        finished.draw()

    compare(
        lambda: rendered(ours),
        {"matplotlib": lambda: rendered(plain)},
        check=both_have_ink,
        limit=("making axes and rendering", render_only),
    )
