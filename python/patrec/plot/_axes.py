"""What every picture needs."""

from matplotlib.axes import Axes


def given_or_new(ax: Axes | None, width: float, height: float) -> Axes:
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt

    return plt.subplots(figsize=(width, height), layout="compressed")[1]


def legend_beside(ax: Axes, artists: list, texts: list[str]) -> None:
    ax.legend(artists, texts, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)


def literal(label: object) -> str:
    """Text that matplotlib will not read as mathematics."""
    return str(label).replace("$", r"\$")
