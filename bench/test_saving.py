"""Saving and loading, beside the peers' own files. Every save is made durable, as patrec's is."""

import os
import pickle
import zlib

import joblib
import numpy as np
import pytest
from sklearn import neighbors

import patrec

SHAPES = [(10, 4), (20_000, 256), pytest.param(1_000_000, 3, marks=pytest.mark.full)]


def durably(write, path):
    temporary = path.with_suffix(".part")
    with temporary.open("wb") as file:
        write(file)
        file.flush()
        os.fsync(file.fileno())
    temporary.replace(path)


def fitted(X):
    y = np.arange(len(X)) % 3
    return [home.KNeighborsClassifier().fit(X, y) for home in (patrec, neighbors)]


@pytest.mark.parametrize(("count", "features"), SHAPES)
def test_save(compare, rng, tmp_path, count, features):
    X = rng.standard_normal((count, features), np.float32)
    ours, theirs = fitted(X)
    paths = [tmp_path / name for name in ("ours", "theirs", "plain")]

    def check(*_):
        saved = patrec.load(paths[0]), joblib.load(paths[1])
        np.testing.assert_array_equal(*(model.predict(X[:20]) for model in saved))

    compare(
        lambda: patrec.save(ours, paths[0]),
        {
            "pickle": lambda: durably(lambda file: pickle.dump(theirs, file, 5), paths[1]),
            "joblib": lambda: durably(lambda file: joblib.dump(theirs, file), paths[1]),
        },
        check=check,
        limit=(
            "writing the points with a checksum",
            lambda: durably(lambda file: (file.write(X), zlib.crc32(X)), paths[2]),
        ),
    )


@pytest.mark.parametrize(("count", "features"), SHAPES)
def test_load_and_predict(compare, rng, tmp_path, count, features):
    X = rng.standard_normal((count, features), np.float32)
    ours, theirs = fitted(X)
    patrec.save(ours, tmp_path / "ours")
    durably(lambda file: pickle.dump(theirs, file, 5), tmp_path / "pickle")
    joblib.dump(theirs, tmp_path / "joblib")
    X.tofile(tmp_path / "plain")

    def rebuilt():
        points = np.fromfile(tmp_path / "plain", np.float32).reshape(X.shape)
        return zlib.crc32(points), patrec.NeighborIndex(points).query(X[:100], 5)

    def unpickled():
        with (tmp_path / "pickle").open("rb") as file:
            return pickle.load(file)

    compare(
        lambda: patrec.load(tmp_path / "ours").predict(X[:100]),
        {
            "pickle": lambda: unpickled().predict(X[:100]),
            "joblib": lambda: joblib.load(tmp_path / "joblib").predict(X[:100]),
        },
        check=np.testing.assert_array_equal,
        limit=("reading the points and indexing them", rebuilt),
    )
