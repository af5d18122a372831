import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import block_diag, circulant
from scipy.spatial.distance import pdist, squareform
from sklearn.utils.estimator_checks import parametrize_with_checks

from patrec.features import (
    GraphInvariants,
    PeriodicInvariants,
    PermutationInvariants,
    RigidMotionInvariants,
    RotationInvariants,
)

generators = st.integers(0, 2**32).map(np.random.default_rng)


class PaddedRotation(RotationInvariants):
    """The checks use any number of features, so these two pad rows to a shape that they take."""

    def _plan(self):
        return padded_plan(self, RotationInvariants(), 2 * self.n_features_in_)


class PaddedGraph(GraphInvariants):
    def _plan(self):
        return padded_plan(self, GraphInvariants(), (self.n_features_in_ + 1) ** 2)


def padded_plan(outer, inner, width):
    plan = inner.fit(np.zeros((1, width)))._plan()
    padding = [(0, 0), (0, width - outer.n_features_in_)]
    return plan._replace(fill=lambda rows, out: plan.fill(np.pad(rows, padding), out))


@parametrize_with_checks(
    [
        PeriodicInvariants(),
        PermutationInvariants(),
        RigidMotionInvariants(dimension=1),
        PaddedRotation(),
        PaddedGraph(),
    ]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def draw(rng, *shape):
    """Half the time on a small grid, where much ties."""
    return rng.normal(size=shape) if rng.random() < 0.5 else rng.integers(-1, 2, shape) * 1.0


def tells_apart(transformer, first, second):
    return not np.allclose(*transformer.fit_transform([first, second]))


@pytest.mark.parametrize("method", ["products", "frame"])
@given(generators, st.integers(1, 6), st.floats(-7, 7))
def test_rotation(method, rng, count, angle):
    points = draw(rng, 9, count, 2)
    turn = [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]
    features = RotationInvariants(method).fit_transform
    np.testing.assert_allclose(features(points @ turn), features(points), atol=1e-12)
    np.testing.assert_array_equal(features(points.reshape(9, -1)), features(points))


def test_rotation_values_and_mirror_images():
    assert RotationInvariants().fit_transform([[3, 4]]).tolist() == [[25]]
    assert RotationInvariants().fit_transform([[1, 0, 2, 3]]).tolist() == [[1, 2, 3, 13]]
    assert RotationInvariants("frame").fit_transform([[0, 0, 0, 2, 1, 0]]).tolist() == [
        [0, 0, 2, 0, 0, -1]
    ]
    for method in ["products", "frame"]:
        assert tells_apart(RotationInvariants(method), [1, 0, 0, 1], [1, 0, 0, -1])


@given(generators, st.integers(1, 300))
def test_periods(rng, width):
    X, periods = rng.normal(0, 10, (7, width)), rng.uniform(0.5, 9, width)
    features = PeriodicInvariants(periods).fit_transform
    np.testing.assert_allclose(
        features(X).view(complex), np.exp(2j * np.pi * X / periods), atol=2e-13
    )
    np.testing.assert_allclose(
        features(X + periods * rng.integers(-9, 9, X.shape)), features(X), atol=1e-12
    )


def test_periods_of_large_numbers_are_exact():
    features = PeriodicInvariants().fit_transform
    even, odd = [1, 0], [-1, 0]
    assert features([[0], [1], [-3], [2**62 + 1]]).tolist() == [even, odd, odd, odd]
    assert features(np.array([[2**64 - 1]], np.uint64)).tolist() == [odd]
    assert features([[1e140], [2.0**52 + 1]]).tolist() == [even, odd]
    assert PeriodicInvariants(86400).fit_transform([[86400 * 20_000 + 21600]]).tolist() == [[0, 1]]


@given(generators, st.sampled_from([1, 2, 5, 17, 32, 33, 300]), st.integers(1, 3))
def test_permutation(rng, count, dimension):
    points = draw(rng, rng.choice([3, 70]), count, dimension)
    shuffled = points[:, rng.permutation(count)]
    whole = PermutationInvariants().fit_transform(shuffled).reshape(points.shape)
    assert whole.tolist() == [sorted(row) for row in points.tolist()]
    apart = PermutationInvariants("coordinates", dimension).fit_transform(
        shuffled.reshape(len(points), -1)
    )
    np.testing.assert_array_equal(apart.reshape(points.shape), np.sort(points, axis=1))


def test_sorted_coordinates_do_not_separate():
    pair = [[0, 0], [1, 1]], [[0, 1], [1, 0]]
    assert tells_apart(PermutationInvariants(), *pair)
    assert not tells_apart(PermutationInvariants("coordinates"), *pair)


@pytest.mark.parametrize("method", ["per_vertex", "pooled", "canonical"])
@given(generators, st.integers(2, 7), st.booleans())
def test_graph_isomorphism(method, rng, count, directed):
    graphs = draw(rng, rng.choice([2, 70]), count, count)
    graphs = graphs if directed else graphs + graphs.mT
    order = rng.permutation(count)
    features = GraphInvariants(method).fit_transform
    np.testing.assert_array_equal(features(graphs[:, order][:, :, order]), features(graphs))


def test_the_canonical_form_counts_the_graphs_on_five_vertices():
    graphs = [squareform(edges) for edges in itertools.product([0, 1], repeat=10)]
    assert len(np.unique(GraphInvariants("canonical").fit_transform(graphs), axis=0)) == 34


def test_graphs_that_only_stronger_methods_tell_apart():
    path, star = squareform([1, 0, 0, 1, 0, 1]), squareform([1, 1, 1, 0, 0, 0])
    assert not tells_apart(GraphInvariants("pooled"), path, star)
    assert tells_apart(GraphInvariants(), path, star)
    hexagon, triangles = circulant([0, 1, 0, 0, 0, 1]), block_diag(*[1 - np.eye(3)] * 2)
    assert not tells_apart(GraphInvariants(), hexagon, triangles)
    assert tells_apart(GraphInvariants("canonical"), hexagon, triangles)


@pytest.mark.parametrize("method", ["per_point", "pooled"])
@given(generators, st.sampled_from([2, 3, 8, 9, 40]), st.integers(1, 4))
def test_rigid_motion(method, rng, count, dimension):
    points = draw(rng, rng.choice([2, 70]), count, dimension)
    turn = np.linalg.qr(rng.normal(size=(dimension, dimension)))[0]
    moved = points[:, rng.permutation(count)] @ turn + rng.normal(0, 100, dimension)
    expected = [
        np.sort(d) if method == "pooled" else np.sort(np.sort(squareform(d))[:, 1:], axis=0).ravel()
        for d in map(pdist, points)
    ]
    np.testing.assert_allclose(
        RigidMotionInvariants(method).fit_transform(moved), expected, atol=1e-11
    )


@pytest.mark.parametrize(
    ("dimension", "first", "second"),
    [
        (2, [0, 0, 4, 0, 3, 1, 3, -1], [0, 0, 4, 0, 1, -1, 3, -1]),
        (1, [0, 1, 4, 10, 12, 17], [0, 1, 8, 11, 13, 17]),
    ],
)
def test_different_shapes_with_the_same_distances(dimension, first, second):
    assert not tells_apart(RigidMotionInvariants("pooled", dimension), first, second)
    assert tells_apart(RigidMotionInvariants(dimension=dimension), first, second)


def test_frames_threads_and_names(threads):
    X = np.random.default_rng(0).integers(256, size=(9000, 8), dtype=np.uint8)
    model = RigidMotionInvariants(dimension=2, n_jobs=threads).set_output(transform="pandas")
    frame = model.fit_transform(pd.DataFrame(X, columns=list("abcdefgh")))
    assert frame.columns[-1] == "rigidmotioninvariants11"
    np.testing.assert_array_equal(
        frame, RigidMotionInvariants().fit_transform(X.reshape(-1, 4, 2) * 1.0)
    )


@pytest.mark.parametrize(
    ("transformer", "shape", "message"),
    [
        (RotationInvariants(), (2, 3), "points of 2 coordinates"),
        (RotationInvariants(), (2, 2, 3), "3 coordinates, not 2"),
        (RigidMotionInvariants(), (2, 6), "set dimension"),
        (RigidMotionInvariants(), (2, 1, 3), "2 or more points"),
        (GraphInvariants(), (2, 2, 8), "square"),
        (GraphInvariants("canonical"), (2, 10, 10), "up to 9"),
        (PeriodicInvariants(0), (2, 2), "period"),
        (PermutationInvariants("sort"), (2, 2), "method"),
    ],
)
def test_bad_input(transformer, shape, message):
    with pytest.raises(ValueError, match=message):
        transformer.fit(np.zeros(shape))


def test_transform_checks_shape_and_values():
    model = RigidMotionInvariants().fit(np.zeros((1, 3, 2)))
    with pytest.raises(ValueError, match="rows of shape"):
        model.transform(np.zeros((1, 2, 3)))
    with pytest.raises(ValueError, match="NaN in row 1"):
        model.transform([[0] * 6, [np.nan] * 6])
    assert model.transform(np.zeros((0, 3, 2))).shape == (0, 6)
