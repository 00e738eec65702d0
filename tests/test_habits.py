"""Calls that statsmodels' users type from habit work, or say what to write."""

import numpy as np
import patsy
import pytest
import statsmodels.api as sm

from semiparsim import SingleIndexModel


def test_foreign_arguments_say_what_to_write(frame):
    with pytest.raises(TypeError, match="df_params"):
        SingleIndexModel(frame.y, frame.x1).fit(use_t=True)
    with pytest.raises(TypeError, match=r"index\.repeat"):
        SingleIndexModel(frame.y, frame.x1, freq_weights=frame.d + 1)
    with pytest.raises(TypeError, match="targets"):
        SingleIndexModel.from_formula("y ~ x1 + x2", frame, drop_cols=["x2"])
    with pytest.raises(TypeError, match="link_df"):
        SingleIndexModel(frame.y, frame.x1).fit(linkdf=None)
    assert SingleIndexModel.from_formula("y ~ x1", frame, drop_cols=None).fit(use_t=None).converged


def test_missing_none_fits_complete_data_and_names_a_gap(frame):
    assert len(SingleIndexModel.from_formula("y ~ x1", frame, missing="none").endog) == len(frame)
    with pytest.raises(ValueError, match="x1"):
        SingleIndexModel(frame.y, frame.x1.shift(), missing="none")


def test_eval_env(frame):
    def build(**options):
        factor = 5  # noqa: F841
        return SingleIndexModel.from_formula("y ~ I(factor * x1)", frame, **options).exog[:, 0] / frame.x1

    factor = 2  # noqa: F841
    np.testing.assert_allclose(build(), 5)
    np.testing.assert_allclose(build(eval_env=1), 2)
    np.testing.assert_allclose(build(eval_env=patsy.EvalEnvironment.capture()), 2)
    np.testing.assert_allclose(build(eval_env={"factor": 3}), 3)
    with pytest.raises(ValueError, match="factor"):
        build(eval_env=-1)


def test_the_model_has_its_family(frame):
    assert isinstance(SingleIndexModel(frame.event, frame.x1).family, sm.families.Binomial)
    family = SingleIndexModel(frame["size"], frame.x1, family=sm.families.Tweedie(var_power=1.5)).family
    assert family.var_power == 1.5
    assert isinstance(family.link, sm.families.links.Log)
