"""Handwritten digits: pick the best of several classifiers, with a valid interval.

    python digits.py [TRAIN TEST]

Without files this splits the digits that come with scikit-learn. Each file has one digit a line:
its pixels and last its label, separated by commas, such as Alpaydin and Kaynak's optdigits.
"""

import sys

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import patrec


def load(paths):
    if not paths:
        return train_test_split(*load_digits(return_X_y=True), test_size=0.5, random_state=0)
    train, test = (np.loadtxt(path, int, delimiter=",") for path in paths)
    return train[:, :-1], test[:, :-1], train[:, -1], test[:, -1]


def main(*paths):
    X_train, X_test, y_train, y_test = load(paths)

    # The interval is valid because this list is fixed before the test set is looked at.
    candidates = {
        "nearest mean": patrec.NearestMeanClassifier(),
        "Gaussian, shared": patrec.GaussianBayesClassifier("shared"),
        "Gaussian, full": patrec.GaussianBayesClassifier("full", shrinkage=0.3),
        "1 neighbour": patrec.KNeighborsClassifier(1),
        "5 neighbours": patrec.KNeighborsClassifier(5),
    }
    for candidate in candidates.values():
        candidate.fit(X_train, y_train)
    selection = patrec.evaluation.select_classifier(candidates, X_test, y_test)
    print(selection)

    error = 1 - candidates["1 neighbour"].score(X_test, y_test)
    low, high = patrec.bayes.cover_hart_bounds(error, classes=10)
    print(
        f"\nIf the 1-neighbour error is at its limit, the Bayes error is {low:.1%} to {high:.1%}."
    )
    needed = patrec.evaluation.required_test_size(0.01, candidates=len(candidates))
    print(f"To be sure of any accuracy to one point, test on {needed} digits.")
    return selection


if __name__ == "__main__":
    main(*sys.argv[1:])
