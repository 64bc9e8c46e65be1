"""BASOFR's working regression on given rows, for its Geweke tests."""

import numpy as np

from lifecourse.methods.basofr.products import Columns
from lifecourse.methods.basofr.working import Working
from lifecourse.regression.families import FAMILIES, Response
from lifecourse.regression.likelihood import Likelihood


def working_on(rows, y, binary, *priors):
    response = Response(FAMILIES["binary" if binary else "gaussian"], y, np.ones(y.size))
    none = np.zeros(0, int)
    likelihood = Likelihood(response, none, None, None, none)
    return Working(Columns(rows, rows[:, :0], none), np.eye(rows.shape[1]), likelihood, *priors)
