"""Public-domain data for examples."""

from importlib import resources

import pandas as pd

__all__ = ["RANDHIE_FORMULA", "load_randhie"]

#: Log medical spending on the insurance plan, the person's traits and health, and the site and year.
RANDHIE_FORMULA = (
    "np.log1p(meddol) ~ xage + logc + idp + lpi + fmde + linc + lfam + educdec + female + black + child"
    " + disea + physlm + mhi + xghindx + C(site) + C(year)"
)


def load_randhie() -> pd.DataFrame:
    """The RAND Health Insurance Experiment: 20,190 yearly records of 5,912 people.

    Families were assigned at random to plans with different cost sharing. This is the extract of Deb and
    Trivedi (2002) and Cameron and Trivedi (2005), from the source file in statsmodels, which states that it
    is in the public domain.

    Returns
    -------
    DataFrame
        =================== ==========================================================
        zper                person, for clustering
        site, year          study site (1 to 6) and study year (1 to 5)
        meddol              medical spending in the year, in dollars
        mdvis               visits to a doctor
        binexp              1 if there was any spending
        plan, coins         the assigned plan, and its coinsurance rate in percent
        logc                log(coinsurance rate + 1)
        idp                 1 on the individual deductible plan
        lpi                 log of the yearly payment for taking part
        fmde                log of the spending limit over the coinsurance rate
        xage                age in years
        female, black       sex, and race of the head of the household
        child               1 if under 18
        linc, lfam          log of family income, and of family size
        educdec             years of education of the head of the household; 4 missing
        disea, physlm       chronic diseases, and physical limitation
        mhi, xghindx        mental and general health at the start
        hlthg, hlthf, hlthp self-rated health good, fair or poor, against excellent
        =================== ==========================================================
    """
    with (resources.files(__name__) / "randhie.csv.gz").open("rb") as file:
        return pd.read_csv(file, compression="gzip")
