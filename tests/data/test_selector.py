"""Every option that picks columns reads them alike."""

import pandas as pd
import pytest

from semiparsim import SingleIndexModel

FORMULA = "y ~ C(g, Sum) + x1 * x2 + I(size ** 2)"
NAMES = ["C(g, Sum)[S.a]", "C(g, Sum)[S.b]", "x1", "x2", "x1:x2", "I(size ** 2)"]


@pytest.mark.parametrize(
    ("selection", "expected"),
    [
        ("g", [0, 1]),
        ("C(g,Sum)", [0, 1]),
        ("x2:x1", [4]),
        ("I(size**2)", [5]),
        ("`x1`", [2]),
        (-1, [5]),
        ([2, "x1", "x2"], [2, 3]),
        ([False, False, True, False, True, False], [2, 4]),
        (pd.Series([True, False, False, True, False, False], NAMES[::-1]), [2, 5]),
    ],
)
def test_all_options_pick_the_same_columns(frame, selection, expected):
    model, names = SingleIndexModel.from_formula(FORMULA, frame), [NAMES[j] for j in expected]
    results = model.fit()
    assert list(model.fit(targets=selection).params.index) == names
    assert list(results.conf_int(cols=selection).index) == names
    assert list(results.multipletests(cols=selection).index) == names
    assert (
        SingleIndexModel.from_formula(FORMULA, frame, linear=selection).model_data.regressors.linear.tolist()
        == expected
    )


@pytest.mark.parametrize(
    ("selection", "message"),
    [
        ("x11", "names 'x11'.*Did you mean 'x1'"),
        (6, "position 6"),
        ([True, False], "each of the 6 columns"),
        (pd.Series(True, list("abcdef")), "each of the 6 columns"),
    ],
)
def test_all_options_refuse_alike(frame, selection, message):
    model = SingleIndexModel.from_formula(FORMULA, frame)
    results = model.fit()
    calls = {"targets": model.fit, "keep": model.fit, "cols": results.conf_int, "column": results.cov_params}
    for option, call in calls.items():
        with pytest.raises(ValueError, match=f"{option}.*{message}"):
            call(**{option: selection})


def test_integer_labels_are_never_positions(frame):
    model = SingleIndexModel(frame.y, frame[["x1", "x2", "x3"]].set_axis([2, 7, 1], axis=1))
    results = model.fit()
    assert list(model.fit(targets=2).params.index) == list(results.conf_int(cols=2).index) == [2]
    for call in (lambda: model.fit(targets=0), lambda: results.conf_int(cols=0)):
        with pytest.raises(ValueError, match="names '0'"):
            call()


def test_a_short_name_for_two_terms_is_refused(frame):
    model = SingleIndexModel(frame.y, frame[["x1", "x2"]].set_axis(["a b", "ab "], axis=1))
    with pytest.raises(ValueError, match="any of 'a b', 'ab '"):
        model.fit(targets="ab")
