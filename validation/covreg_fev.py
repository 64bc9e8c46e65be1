"""The posterior on fev, against 90,000 iterations of the authors' R package."""

import pandas as pd
from common import agreement, parser

import lifecourse as lc

shared = parser(__doc__).parse_args().shared
reference = pd.read_csv(shared / "reference/covreg/fev_posterior.csv")
model = lc.CovarianceRegression.published(
    ["fev", "height"], "age + I(age**2) + I(age**3)", covariance="sqrt(age) + age", rank=2
)
for seed in (1, 2, 3):
    fit = model.fit(shared / "data/fev/fev.csv", seed=seed, progress=False)
    means, variances, correlations = fit.means(), fit.variances(), fit.correlations()
    ours = [
        means.assign(quantity="mean:" + means["outcome"]),
        variances.assign(quantity="var:" + variances["outcome"]),
        correlations.assign(quantity="cor:fev:height"),
    ]
    both = pd.concat(ours).merge(reference, on=["age", "quantity"], suffixes=("", "_reference"))
    print(f"{len(both)} quantities:", agreement(both, both["mean"], both["sd_reference"]))
    print(fit.verdict())
