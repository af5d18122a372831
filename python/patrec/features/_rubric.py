"""Sequences of rubric tags as vectors."""

import re
from collections.abc import Hashable, Iterable, Mapping
from itertools import chain, repeat
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._jit.rubric import count_tags
from .._progress import Progress, reporting
from ..estimators._validation import all_or_nothing, check_choice, check_number

_SKILL_AND_LEVEL = re.compile(r"(.+):([^:]+)|(.*\D)(\d+)")
_STEP = re.compile(r"\(([^()]*)\)|([^\s,()]+)|([()])")
_BLOCK_SEQUENCES = 256


class RubricEncoder(TransformerMixin, BaseEstimator):
    """Turns each sequence of tag sets into the estimated parameters of a random process.

    X is a list or a column of sequences. A sequence is a list of steps, or text such as
    "(A1), (A3, B1)". A step is a collection of tags, or one string tag. A tag is a string, such as
    "A1" or "rigor:basic", or a pair (skill, level).

    `encoding` is "frequency" (each tag's share of all tags), "level" (each level's share of its
    skill's tags) or "transitions" (for each tag, the shares of the tags in the next step).
    `tags` lists the rubric's tags; by default they are those seen in `fit`, sorted. `smoothing` is
    added to every count; shares of nothing are 0. `handle_unknown` is "error" or "ignore".

    `tags_` holds the tags in the order of the features.
    """

    def __init__(
        self,
        encoding: str = "frequency",
        tags: Iterable[Hashable] | None = None,
        *,
        smoothing: float = 0.0,
        handle_unknown: str = "error",
        progress: Progress = None,
    ) -> None:
        self.encoding = encoding
        self.tags = tags
        self.smoothing = smoothing
        self.handle_unknown = handle_unknown
        self.progress = progress

    @all_or_nothing
    def fit(self, X: Iterable[Any], y: ArrayLike | None = None) -> Self:
        """Find the tags."""
        self.tags_: list = []
        return self.partial_fit(X)

    @all_or_nothing
    def partial_fit(self, X: Iterable[Any], y: ArrayLike | None = None) -> Self:
        """Add the tags of more sequences. New tags change the features' number and order."""
        if self.tags is not None:
            tags = list(map(_hashable, self.tags))
            if isinstance(self.tags, str) or len(set(tags)) < len(tags):
                raise ValueError(f"tags must be a list without repeats; got {self.tags!r}")
        else:
            found = set(getattr(self, "tags_", ()))
            for block in _blocks(_sequences(X)):
                found |= _distinct(chain.from_iterable(_steps(block)))
            try:
                tags = sorted(found)
            except TypeError as error:
                raise ValueError(f"X mixes kinds of tags, or has missing ones: {error}") from error
        if not tags:
            raise ValueError("there are no tags in X or in tags=")
        self.tags_ = tags
        self._groups()
        return self

    def transform(self, X: Iterable[Any]) -> NDArray[np.float64]:
        """Encode sequences as (n, tags), or for transitions (n, tags^2)."""
        check_is_fitted(self, "tags_")
        groups, sequences = self._groups(), _sequences(X)
        positions = {tag: position for position, tag in enumerate(self.tags_)}
        pairs = self.encoding == "transitions"
        out = np.empty((len(sequences), len(groups)))
        done = 0
        with reporting(self.progress) as report:
            for block in _blocks(sequences):
                steps = _steps(block)
                lengths, sizes = _lengths(block), _lengths(steps)
                codes = self._codes(steps, int(sizes.sum()), positions)
                rows = out[done : done + len(block)]
                count_tags(
                    codes,
                    sizes,
                    lengths,
                    len(positions),
                    pairs,
                    groups,
                    float(self.smoothing),
                    rows,
                )
                done += len(block)
                if report:
                    report(done, len(sequences))
        return out

    def fit_transform(self, X: Iterable[Any], y: ArrayLike | None = None) -> NDArray[np.float64]:
        """`fit` and `transform`; X is read once, so it may be an iterator."""
        sequences = _sequences(X)
        return self.fit(sequences).transform(sequences)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> NDArray:
        """The tags, or for transitions names such as "A1->B2"."""
        check_is_fitted(self, "tags_")
        names = [":".join(map(str, t)) if isinstance(t, tuple) else str(t) for t in self.tags_]
        if self.encoding == "transitions":
            names = [f"{before}->{after}" for before in names for after in names]
        return np.array(names, dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.string = False, True
        return tags

    def _groups(self) -> NDArray[np.intp]:
        """Check the parameters; return for each feature the group whose shares sum to 1."""
        check_choice(self.encoding, "encoding", ("frequency", "level", "transitions"))
        check_choice(self.handle_unknown, "handle_unknown", ("error", "ignore"))
        check_number(self.smoothing, "smoothing", 0, 1e150)
        count = len(self.tags_)
        if self.encoding == "frequency":
            return np.zeros(count, np.intp)
        if self.encoding == "transitions":
            return np.arange(count).repeat(count)
        skills: dict[Hashable, int] = {}
        return np.array([skills.setdefault(_skill(tag), len(skills)) for tag in self.tags_])

    def _codes(self, steps: list, count: int, positions: dict) -> NDArray[np.intp]:
        tags = chain.from_iterable(steps)
        try:
            codes = np.fromiter(map(positions.get, tags, repeat(-1)), np.intp, count)
        except TypeError:
            steps = [map(_hashable, step) for step in steps]
            return self._codes(list(map(list, steps)), count, positions)
        if self.handle_unknown == "error" and count and codes.min() < 0:
            tag = next(tag for tag in chain.from_iterable(steps) if tag not in positions)
            raise ValueError(
                f"X has the unknown tag {tag!r}: list it in tags=, or set handle_unknown='ignore'"
            )
        return codes


def _sequences(X: Any) -> list:
    """Return a list of sequences, each a collection of steps."""
    if hasattr(X, "columns"):
        if len(X.columns) != 1:
            raise ValueError(f"X must be one column of sequences; it has {len(X.columns)}")
        X = X[X.columns[0]]
    elif isinstance(X, np.ndarray) and X.shape[1:] == (1,):
        X = X[:, 0]
    if isinstance(X, str | Mapping) or not isinstance(X, Iterable):
        raise ValueError(f"X must be a list of sequences; got a {type(X).__name__}")
    sequences = list(X)
    if not set(map(type, sequences)) <= {list, tuple}:
        for row, sequence in enumerate(sequences):
            if isinstance(sequence, str):
                sequences[row] = _parsed(sequence, row)
            elif isinstance(sequence, Iterable) and not isinstance(sequence, set | frozenset):
                sequences[row] = list(sequence)
            else:
                raise ValueError(
                    f"row {row} of X must be a list of steps or text; got {sequence!r}"
                )
    return sequences


def _parsed(text: str, row: int) -> list[list[str]]:
    steps = _STEP.findall(text)
    if any(stray for _, _, stray in steps):
        raise ValueError(f"row {row} of X has unbalanced or nested brackets")
    return [[*filter(None, map(str.strip, (inner or lone).split(",")))] for inner, lone, _ in steps]


def _blocks(sequences: list) -> Iterable[list]:
    starts = range(0, len(sequences), _BLOCK_SEQUENCES)
    return (sequences[start : start + _BLOCK_SEQUENCES] for start in starts)


def _steps(sequences: list) -> list:
    steps = list(chain.from_iterable(sequences))
    if set(map(type, steps)) <= {list, tuple, set, frozenset}:
        return steps
    return [(s,) if isinstance(s, str) or not isinstance(s, Iterable) else tuple(s) for s in steps]


def _lengths(collections: list) -> NDArray[np.intp]:
    return np.fromiter(map(len, collections), np.intp, len(collections))


def _distinct(tags: Iterable[Any]) -> set:
    tags = list(tags)
    try:
        return set(tags)
    except TypeError:
        return set(map(_hashable, tags))


def _hashable(tag: Any) -> Hashable:
    """JSON turns a pair into a list."""
    pair = tuple(tag) if isinstance(tag, list | np.ndarray) else tag
    try:
        hash(pair)
    except TypeError:
        raise ValueError(f"a tag must be a string or a pair (skill, level); got {tag!r}") from None
    return pair


def _skill(tag: Any) -> Hashable:
    if isinstance(tag, tuple) and len(tag) == 2:
        return tag[0]
    if isinstance(tag, str) and (match := _SKILL_AND_LEVEL.fullmatch(tag)):
        return match[1] or match[3]
    raise ValueError(
        f"encoding='level' needs tags like 'A1', 'rigor:basic' or (skill, level); got {tag!r}"
    )
