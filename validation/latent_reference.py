"""LatentTrait against its posterior by NUTS."""

from dataclasses import replace

import pandas as pd
from common import agreement, parser
from latent_common import REFERENCE

folder = parser(__doc__).parse_args().shared / "reference/latent"
reference = pd.read_csv(folder / "family_posterior.csv", index_col="parameter")
names = ["alpha[0]", "alpha[1]", *(f"loading[{j}]" for j in range(5))]
names += [f"{kind}[{j}]" for j in range(5) for kind in ("intercept", "direct")]
names += ["sd_family", "sd_subject", *(f"tau[{j}]" for j in range(5))]
names += [f"sigma[{j}]" for j in range(3)]
assert sorted(names) == sorted(reference.index)
reference = reference.loc[names].reset_index()

published = replace(REFERENCE, signs="non-negative", departures=False, standardize=False)
for name, model in {"default": REFERENCE, "published, unstandardised": published}.items():
    fit = model.fit(folder / "family.csv.gz", seed=1, progress=False)
    tables = fit.latent_effects(), fit.loadings(), fit.direct_effects(), fit.variance_components()
    table = pd.concat(tables, ignore_index=True)
    print(f"{name}: {agreement(table, reference['mean'], reference['sd'])}. {fit.verdict()}")
