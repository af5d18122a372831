"""Vowels from their formants, for speakers who were not heard in training.

    python vowels.py [FILE]

Without FILE the data is SIMULATED: made-up formants, scaled for each made-up speaker. FILE has one
recording a line: speaker, features and vowel, as numbers separated by commas, such as Peterson and
Barney's formants or Deterding's vowels.
"""

import sys

import numpy as np
from sklearn.model_selection import GroupShuffleSplit

import patrec

# Three formants in Hz for each of six imaginary vowels.
FORMANTS = [
    [300, 2250, 3000],
    [420, 2000, 2600],
    [560, 1800, 2500],
    [720, 1150, 2450],
    [580, 900, 2400],
    [350, 950, 2250],
]


def load(path):
    if path is not None:
        table = np.loadtxt(path, delimiter=",")
        return table[:, 1:-1], table[:, -1].astype(int), table[:, 0]
    print("Simulated data")
    rng = np.random.default_rng(0)
    speakers, vowels, _ = np.indices((40, len(FORMANTS), 4)).reshape(3, -1)
    voice, accent = rng.normal(0, 0.12, (40, 1, 1)), rng.normal(0, 0.08, (40, len(FORMANTS), 3))
    spread = (voice + accent)[speakers, vowels] + rng.normal(0, 0.015, (len(vowels), 3))
    return np.array(FORMANTS)[vowels] * np.exp(spread), vowels, speakers


def main(path=None):
    X, y, speakers = load(path)
    train, test = next(GroupShuffleSplit(1, test_size=0.4, random_state=0).split(X, y, speakers))

    metrics = ["euclidean", "manhattan", "seuclidean"]
    by_point = patrec.KNeighborsClassifierCV(metrics=metrics).fit(X[train], y[train])
    by_speaker = patrec.KNeighborsClassifierCV(metrics=metrics).fit(
        X[train], y[train], groups=speakers[train]
    )
    candidates = {
        "neighbours, tuned by recording": by_point,
        "neighbours, tuned by speaker": by_speaker,
        "Gaussian, full": patrec.GaussianBayesClassifier().fit(X[train], y[train]),
    }
    scores = {
        "leaving out a recording": by_point.best_score_,
        "leaving out a speaker": by_speaker.best_score_,
    }
    scores |= {f"new speakers: {name}": c.score(X[test], y[test]) for name, c in candidates.items()}
    for name, score in scores.items():
        print(f"{score:6.1%}  {name}")

    # One speaker's recordings are not independent, so the intervals of a test set do not apply.
    gaussian = patrec.GaussianBayesClassifier()
    holdout = patrec.evaluation.repeated_holdout(gaussian, X, y, groups=speakers, random_state=0)
    print(f"Gaussian, full, holding out a quarter of the speakers: {holdout}")
    return scores


if __name__ == "__main__":
    main(*sys.argv[1:])
