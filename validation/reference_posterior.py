"""The published LowFR model against its posterior by NUTS, on scenario 1, replicate 1."""

import pandas as pd
from common import agreement, authors_replicate, parser

import lifecourse as lc

shared = parser(__doc__).parse_args().shared
fit = lc.LowFR.published("y ~ 1", standardize=False).fit(
    authors_replicate(shared, 1, 0).cohort, seed=1
)
print(fit.verdict(), f"{fit.factors} factors.")
tables = {"main": fit.main_effects(per="unit"), "interaction": fit.interactions(per="unit")}
for name, table in tables.items():
    reference = pd.read_csv(shared / f"reference/lowfr/s1_r1_{name}_posterior.csv")
    keys = list(reference.columns[:-2])
    numbered = table[keys].replace("x", "", regex=True).astype(int)
    reference = numbered.merge(reference, how="left", validate="1:1")
    assert reference["mean"].notna().all()
    print(f"{name} effects: {agreement(table, reference['mean'], reference['sd'])}")
