"""``cov_type="bootstrap"``, against the formulas that it should agree with."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from semiparsim import SingleIndexModel


def resampled(model, reps, groups=None, **options):
    return model.fit(
        cov_type="bootstrap", cov_kwds={"reps": reps, "groups": groups}, **{"n_jobs": 1, **options}
    )


def test_rows_give_the_sandwich_for_coefficients_effects_and_predictions(frame):
    model = SingleIndexModel.from_formula("y ~ x1 + x2 + g", frame, weights="w")
    ours, formula = resampled(model, 50, link_df=2), model.fit(link_df=2)
    assert_allclose(ours.params, formula.params, rtol=1e-9)
    for errors in (
        lambda fit: fit.bse,
        lambda fit: fit.get_margeff().bse,
        lambda fit: fit.get_prediction(frame[:5]).se_mean,
    ):
        assert_allclose(errors(ours), errors(formula), rtol=0.35)
        assert not np.allclose(errors(ours), errors(formula), rtol=1e-3)


def test_clusters_are_drawn_whole(frame, rng):
    frame["z"], shock = rng.normal(size=(2, 40))[:, frame.firm]
    model = SingleIndexModel.from_formula("y ~ x1 + x2 + z", frame.assign(y=frame.y + 3 * shock))
    ours, formula = (
        resampled(model, 100, "firm", link_df=2),
        model.fit(link_df=2, cov_type="cluster", cov_kwds={"groups": "firm"}),
    )
    assert_allclose(ours.bse, formula.bse, rtol=0.3)
    assert ours.bse["z"] > 1.7 * model.fit(link_df=2).bse["z"]
    assert ours.df_resid_inference == 39


def test_resamples_keep_the_sampling_weights(rng):
    x, is_light = rng.normal(size=(300, 2)), np.arange(300) < 150
    y = x[:, 0] + np.where(is_light, 20, 1) * rng.normal(size=300)
    model = SingleIndexModel(y, x, weights=np.where(is_light, 1, 400))
    assert_allclose(resampled(model, 80, link_df=2).bse, model.fit(link_df=2).bse, rtol=0.3)


def test_only_the_seed_decides_the_draws(frame):
    model = SingleIndexModel.from_formula("event ~ x1 + x2", frame)
    assert_allclose(resampled(model, 6, n_jobs=2).bse, resampled(model, 6).bse, rtol=1e-9)
    assert_array_equal(resampled(model, 6).bse, resampled(model, 6).bse)
    assert (resampled(model, 6, random_state=1).bse != resampled(model, 6).bse).all()


def test_a_resample_that_lacks_a_level_does_not_count_for_it(frame):
    frame["rare"] = 1.0 * (frame.index < 3)
    model = SingleIndexModel.from_formula("y ~ x1 + x2 + rare", frame.assign(y=frame.y + 100 * frame.rare))
    results = resampled(model, 100, link_df=2)
    assert 0 < results.bse["rare"] < 2
    assert 0 < results.get_margeff().bse["rare"] < 2


def test_a_symmetric_link_keeps_one_sign(rng):
    x = rng.normal(size=(300, 2))
    model = SingleIndexModel((x @ [0.8, 0.6]) ** 2 + 0.3 * rng.normal(size=300), x)
    assert (resampled(model, 20).bse < 2 * model.fit().bse).all()


def test_rare_events_survive_resampling(rng):
    results = resampled(SingleIndexModel(np.arange(40) < 2, rng.normal(size=(40, 1))), 30)
    assert 0 < results.bse[0] < 20


def test_resamples_assume_no_sparsity_if_the_fit_assumes_none(rng):
    x = rng.normal(size=(120, 40))
    x[:, 1] = x[:, 0] + 0.3 * x[:, 1]
    model = SingleIndexModel(x[:, 0] + rng.normal(size=120), x)
    assert 0.85 < np.median(resampled(model, 20).bse / model.fit().bse) < 1.5


@pytest.mark.parametrize(
    ("cov_kwds", "message"),
    [
        ({"reps": 1}, "reps"),
        ({"reps": 2.5}, "reps"),
        ({"groups": ["firm", "g"]}, "one kind"),
        ({"maxlags": 2}, "maxlags"),
    ],
)
def test_bad_options(frame, cov_kwds, message):
    with pytest.raises(ValueError, match=message):
        SingleIndexModel.from_formula("y ~ x1", frame).fit(cov_type="bootstrap", cov_kwds=cov_kwds)


def test_resamples_that_separate_do_not_blow_up_the_error(rng):
    x = np.linspace(-2, 2, 40)
    model = SingleIndexModel((x > 0) ^ np.isin(np.arange(40), [16, 23]), x[:, None])
    assert resampled(model, 30).bse[0] < 2 * model.fit(cov_type="nonrobust").bse[0]
