import json
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.utils import estimator_checks

from patrec.features import RubricEncoder

TEXT = "(A1), (A3, B1), (C2), (A1, B2, C2), (B3), (B3, C1)"
STEPS = ["A1", ("A3", "B1"), {"C2"}, ["A1", "B2", "C2", "A1"], ("B3",), ("B3", "C1")]
TAGS = ["A1", "A3", "B1", "B2", "B3", "C1", "C2"]


def encode(X, *args, **params):
    encoder = RubricEncoder(*args, **params)
    row = encoder.fit_transform(X)[0]
    return {
        name: value
        for name, value in zip(encoder.get_feature_names_out(), row, strict=True)
        if value
    }


@pytest.mark.parametrize("sequence", [TEXT, STEPS])
def test_the_three_encodings_by_hand(sequence):
    shares = [0.2, 0.1, 0.1, 0.1, 0.2, 0.1, 0.2]
    assert encode([sequence]) == dict(zip(TAGS, shares, strict=True))
    levels = [2 / 3, 1 / 3, 1 / 4, 1 / 4, 1 / 2, 1 / 3, 2 / 3]
    assert encode([sequence], "level") == dict(zip(TAGS, levels, strict=True))
    assert encode([sequence], "transitions") == {
        **{f"A1->{tag}": 1 / 3 for tag in ["A3", "B1", "B3"]},
        **{"A3->C2": 1, "B1->C2": 1, "B2->B3": 1, "B3->B3": 0.5, "B3->C1": 0.5},
        **{f"C2->{tag}": 1 / 4 for tag in ["A1", "B2", "B3", "C2"]},
    }


def test_named_skills_as_text_pairs_and_json():
    pairs = [[[("rigor", "basic"), ("style", "good")], [("rigor", "good")]]]
    expected = {"rigor:basic": 0.5, "rigor:good": 0.5, "style:good": 1}
    for X in [pairs, json.loads(json.dumps(pairs)), ["(rigor:basic, style:good) rigor:good"]]:
        assert encode(X, "level") == expected


def test_a_markov_chain_is_recovered():
    rng, chain = np.random.default_rng(0), np.array([[0.9, 0.1], [0.4, 0.6]])
    states = [0]
    for draw in rng.random(20_000):
        states.append(int(draw < chain[states[-1], 1]))
    estimate = RubricEncoder("transitions").fit_transform([[f"A{state}" for state in states]])
    np.testing.assert_allclose(estimate.reshape(2, 2), chain, atol=0.02)


def test_sequences_do_not_leak_into_each_other():
    X = [["A1"], [], ["A2", (), "A1"], ""] * 200
    assert not RubricEncoder("transitions").fit_transform(iter(X)).any()
    smoothed = RubricEncoder(smoothing=1).fit_transform(X)
    np.testing.assert_allclose(smoothed[-4:, 0], [2 / 3, 0.5, 0.5, 0.5])


def test_unknown_tags_and_partial_fit():
    encoder = RubricEncoder().fit(["B1"])
    with pytest.raises(ValueError, match="unknown tag 'A1'"):
        encoder.transform(["(A1, B1)"])
    assert encoder.partial_fit(["A1"]).tags_ == ["A1", "B1"]
    assert encoder.fit(["C1"]).tags_ == ["C1"]
    assert encode([TEXT], tags=["B3", "A3"], handle_unknown="ignore") == {"B3": 2 / 3, "A3": 1 / 3}


def test_a_column_of_a_frame():
    frame = pd.DataFrame({"work": [TEXT, "(A1)"], "grade": [3, 4]})
    for column in ["work", ["work"]]:
        model = clone(make_column_transformer((RubricEncoder(), column))).fit(frame)
        assert pickle.loads(pickle.dumps(model)).transform(frame)[:, 0].tolist() == [0.2, 1]


@pytest.mark.parametrize(
    ("X", "params", "message"),
    [
        (TEXT, {}, "list of sequences"),
        (["(A1"], {}, "row 0 of X has unbalanced"),
        (["A1", np.nan], {}, "row 1"),
        ([["A1", None]], {}, "missing"),
        ([[[{"A": 1}]]], {}, "a tag must be"),
        ([[]], {}, "no tags"),
        (["good"], {"encoding": "level"}, "needs tags like"),
        (["A1"], {"tags": ["A1", "A1"]}, "repeats"),
        (["A1"], {"smoothing": -1}, "smoothing"),
    ],
)
def test_bad_input(X, params, message):
    with pytest.raises(ValueError, match=message):
        RubricEncoder(**params).fit(X)


@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_no_attributes_set_in_init,
        estimator_checks.check_parameters_default_constructible,
        estimator_checks.check_get_params_invariance,
        estimator_checks.check_set_params,
        estimator_checks.check_transformers_unfitted,
    ],
)
def test_the_scikit_learn_checks_that_need_no_numbers(check):
    check("RubricEncoder", RubricEncoder())


@pytest.mark.parametrize(
    "text",
    [
        "[[], ['A1'], ['A3', 'B1']]",
        '[[], ["A1"], ["A3", "B1"]]',
        "(), ('A1',), ('A3', 'B1')",
        "[[], 'A1', {'A3', 'B1'}]",
        "{}, {A1}, {A3, B1}",
        "(); A1; [A3, B1]",
    ],
)
def test_other_ways_to_write_a_sequence(text):
    plain, encoder = RubricEncoder("transitions"), RubricEncoder("transitions")
    expected = plain.fit_transform([[[], ["A1"], ["A3", "B1"]], []])
    np.testing.assert_array_equal(encoder.fit_transform([text, "[]"]), expected)
    assert encoder.tags_ == plain.tags_


def test_a_dict_step_keeps_its_levels():
    steps = [{"rigor": "basic"}, {"rigor": "high", "style": "basic"}]
    for sequence in (steps, str(steps)):
        assert RubricEncoder("level").fit_transform([sequence]).tolist() == [[0.5, 0.5, 1]]


@pytest.mark.parametrize("sequence", ["[['A1'], ['B", "[[A1], [B1]]", "['A1', f()]", {"A": 1}])
def test_an_unreadable_sequence_is_refused(sequence):
    with pytest.raises(ValueError, match="row 0 of X"):
        RubricEncoder().fit([sequence])
