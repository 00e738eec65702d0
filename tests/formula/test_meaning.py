"""A formula does what was meant, or is refused with the right spelling."""

import numpy as np
import patsy
import pytest

from semiparsim import SingleIndexModel

# Most rows of the panel have no wage.
pytestmark = pytest.mark.filterwarnings("ignore::semiparsim.exceptions.MissingDataWarning")


def model(formula, data, **options):
    return SingleIndexModel.from_formula(formula, data, **options)


@pytest.mark.parametrize(
    ("term", "dropped"),
    [
        ("np.where(works == 1, wage, 0)", "False"),
        ("np.where(works, np.log(wage), 0)", "False"),
        ("np.where(works == 1, wage > 1, 0)", "False"),
        ("np.select([works == 0, wage < 1, wage < 2], [0, 1, 2], 3)", "False"),
        ("wage.where(works == 1, 0)", "False"),
        ("I((works == 1) & (wage > 1))", "False"),
        ("I((wage > 1).fillna(False))", "False"),
        ("wage.map(lambda v: 0 if np.isnan(v) else int(v > 1))", "False"),
        ("np.where(z > 0, wage, 0)", "works == 0 and z > 0"),
        ("I((z > 0) | (wage > 1))", "works == 0 and z <= 0"),
        ("np.where(wage > 1, z, 0)", "works == 0"),
        ("np.where(wage, z, 0)", "works == 0"),
        ("I((wage > 1) & ~(wage > 2))", "works == 0"),
        ("I(wage.between(1, 2) * 1)", "works == 0"),
        ("C(np.greater(wage, 1) + 0)", "works == 0"),
        ("I(wage > z.fillna(0))", "works == 0"),
        ("wage.map(lambda v: 1 if v > 1 else 0)", "works == 0"),
        ("I(np.log(z) > 0)", "z < 0"),
        ("I(z.groupby(firm).diff() > 0)", "year == 2000"),
        (f"I({' + '.join(f'1 * (wage > {k})' for k in range(30))})", "works == 0"),
    ],
)
def test_a_row_is_dropped_only_if_a_missing_value_decides_it(panel, term, dropped):
    kept = panel if dropped == "False" else panel.query(f"not ({dropped})")
    built = model(f"y ~ {term}", panel)
    assert built.model_data.row_labels.equals(kept.index)
    with np.errstate(invalid="ignore"):
        expected = eval(term, {"np": np, "I": np.asarray, "C": np.asarray, **panel})
    np.testing.assert_allclose(built.exog[:, 0], np.asarray(expected, float)[kept.index])
    np.testing.assert_array_equal(built.model_data.new_data(panel).complete, panel.index.isin(kept.index))


@pytest.mark.parametrize(
    ("right", "spelling"),
    [
        ("age + age^2", "I(x**2)"),
        ("(x + z)^2", "(a + b)**2"),
        ("I(age^2)", "I(x**2)"),
        ("I(x^2 / 100)", "I(x**2)"),
        ("np.log(age^works)", "I(x**2)"),
        ("age + age**2", "I(age**2)"),
        ("x:np.log(age) ** 2", "I(np.log(age)**2)"),
        ("(1 + age)**2", "I((1 + age)**2)"),
        ("z * (x + (age - age.mean())**2)", "I((age - age.mean())**2)"),
        ("age**0.5", "I(age**0.5)"),
        ("(age - 1).abs()", "I((age - 1).abs())"),
        ("age/10", "I(age/10)"),
        ("x + (1 | firm)", "y ~ x | firm"),
        ("x + (z > 0) | (x > 0)", "I(a | b)"),
        (". - C(g)", "'- g'"),
        (". - np.log(age)", "'- age'"),
        ("x * (. - C(g, Sum))", "'- g'"),
        ("x * (. - (z + C(g)))", "'- g'"),
    ],
)
def test_other_languages_spellings_are_refused_with_ours(panel, right, spelling):
    with pytest.raises(ValueError) as error:
        model(f"y ~ {right}", panel)
    assert spelling in str(error.value)


@pytest.mark.parametrize(
    "right",
    [
        "I((x > 0) | (z > 0))",
        "I((x > 0) ^ (z > 0)) + I(works ^ 1)",
        "g.str.contains('a|^b')",
        "center(x).clip(lower=0) + standardize(age).abs().pow(2)",
        "bs(x, df=4).iloc[:, 1:] + cr(z, df=3).sum(axis=1).mul(x)",
        "center(np.asarray(x)).clip(min=0)",
    ],
)
def test_columns_are_patsys(panel, right):
    panel.index = panel.index[::-1] + 7
    np.testing.assert_allclose(model(f"y ~ {right}", panel).exog, patsy.dmatrix(right, panel)[:, 1:])


def test_a_transform_stays_aligned_when_rows_are_dropped(panel):
    built, kept = model("y ~ I(center(wage).clip(lower=0) * x)", panel), panel.dropna()
    np.testing.assert_allclose(built.exog[:, 0], (kept.wage - kept.wage.mean()).clip(lower=0) * kept.x)
    assert not built.model_data.new_data(panel[panel.works == 0]).complete.any()
