"""The attributes through which maketables reads results."""

from typing import Any

import numpy as np
import pandas as pd

_ATTRIBUTES = {
    "N": "nobs",
    "r2": "rsquared",
    "r2_within": "rsquared_within",
    "deviance": "deviance",
    "df_model": "df_model",
    "df_resid": "df_resid",
    "link_df": "link_df",
}


class MaketablesPlugin:
    """Any entry of the summary's header is a statistic too, under its own label."""

    @property
    def __maketables_coef_table__(self: Any) -> pd.DataFrame:
        frame = self.summary_frame().set_axis(["b", "se", "t", "p", "ci95l", "ci95u"], axis=1)
        frame[["ci90l", "ci90u"]] = np.asarray(self.conf_int(0.1))
        return frame.set_axis(pd.Index(self._table.names, name="Coefficient"))

    @property
    def __maketables_depvar__(self: Any) -> str:
        return self.model.endog_names

    @property
    def __maketables_fixef_string__(self: Any) -> str | None:
        facts = self._describe().facts
        return "+".join(text.rpartition(" (")[0] for name, text in facts if name == "Fixed effect") or None

    @property
    def __maketables_vcov_info__(self: Any) -> dict[str, Any]:
        facts = dict(self._describe().facts)
        return {"vcov_type": facts["Covariance Type"], "clustervar": facts.get("Clustered by")}

    @property
    def __maketables_default_stat_keys__(self) -> list[str]:
        return ["N", "r2", "se_type", "Link df", "Scale"]

    def __maketables_stat__(self: Any, key: str) -> Any:
        if key in _ATTRIBUTES:
            return getattr(self, _ATTRIBUTES[key], None)
        description = self._describe()
        return {"Scale": description.heading, **dict(description.facts)}.get(key)
