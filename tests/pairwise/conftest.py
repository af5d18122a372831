import numpy as np
import pytest

from patrec.pairwise import _euclidean


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(params=["float32", "float64"])
def dtype(request):
    return request.param


@pytest.fixture(params=["differences", "expansion"])
def method(request, monkeypatch):
    """Runs both ways to a squared distance, whatever the CPU, the sizes and the data call for."""
    expand = request.param == "expansion"
    monkeypatch.setattr(_euclidean, "EXPANSION_FEATURES", 1 if expand else np.inf)
    monkeypatch.setattr(_euclidean, "_FEW_REPAIRS", 0)
    monkeypatch.setattr(_euclidean, "LARGE_SIDE", 2)
    monkeypatch.setattr(_euclidean, "_MOST_REPAIRS", 1)
