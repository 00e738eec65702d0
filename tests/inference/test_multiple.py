import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from statsmodels.stats import multitest

from semiparsim.inference.bootstrap import Bootstrap
from semiparsim.inference.influence import Estimate
from semiparsim.inference.multiple import adjust_pvalues

PVALUES = np.array([0.001, np.nan, 0.02, 0.3, 0.04, 0.9])
ESTIMATE = Estimate(np.ones(6), np.diag([1, np.nan, 1, 1, 1, 1]))


@pytest.mark.parametrize("method", multitest.multitest_methods_names)
def test_a_missing_pvalue_is_not_a_test(method):
    adjusted, reject = adjust_pvalues(ESTIMATE, PVALUES, 0.1, method, Bootstrap(0))
    expected = multitest.multipletests(np.delete(PVALUES, 1), 0.1, method)
    assert_allclose(adjusted, np.insert(expected[1], 1, np.nan))
    assert_array_equal(reject, np.insert(expected[0], 1, False))


def test_romano_wolf_lies_between_raw_and_holm():
    adjusted = np.delete(adjust_pvalues(ESTIMATE, PVALUES, 0.1, "romano-wolf", Bootstrap(0))[0], 1)
    raw = np.delete(PVALUES, 1)
    assert np.all((raw <= adjusted) & (adjusted <= multitest.multipletests(raw, method="holm")[1]))


def test_nothing_to_test():
    adjusted, reject = adjust_pvalues(ESTIMATE, np.full(6, np.nan), 0.1, "romano-wolf", Bootstrap(0))
    assert np.isnan(adjusted).all()
    assert not reject.any()


def test_an_unknown_method_lists_the_valid_ones():
    with pytest.raises(ValueError, match="romano-wolf"):
        adjust_pvalues(ESTIMATE, PVALUES, 0.1, "benjamini", Bootstrap(0))
