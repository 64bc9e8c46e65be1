"""The smallest ESS per CPU second of kernelmix, with selection.

Arguments: the data, the formula, the iterations, and the exposures.
"""

import sys
import time

import kernelmix
import numpy as np
import pandas as pd
from formulaic import model_matrix

from lifecourse.sampling.diagnostics import diagnose

path, formula, iterations, *names = sys.argv[1:]
table, draws = pd.read_csv(path), int(iterations)
y, covariates = map(np.asarray, model_matrix(formula.replace("factor(", "C("), table))
start = time.process_time()
given = y[:, 0], table[names].to_numpy(), covariates[:, 1:]
fit = kernelmix.fit(*given, selection="component", draws=draws, warmup=draws // 4, chains=1, seed=1)
seconds = time.process_time() - start
samples = [fit.posterior_samples(name).reshape(1, draws, -1) for name in ("lambda", "delta")]
print(f"{diagnose(np.dstack(samples).astype(float)).ess_bulk.min() / seconds:f}")
