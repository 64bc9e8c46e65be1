"""What is refused before any work."""

import math

import numpy as np

from lifecourse.data.cohort import Cohort
from lifecourse.errors import InputError
from lifecourse.methods.lowfr.kernels.gaps import Gaps
from lifecourse.methods.lowfr.model import LowFR, QuadraticModel, QuadraticRegression
from lifecourse.numerics.arrays import Floats
from lifecourse.regression.frame import CohortFrame

MAX_EXPOSURES = 100
MAX_CELLS = 600  # exposures times times
MAX_VALUES = 30_000_000  # subjects times cells
MAX_UNSTRUCTURED_TIMES = 12
MAX_COEFFICIENTS = 6_000  # drawn in one block
MAX_PREDICTOR_VALUES = 200_000_000  # subjects times those
MAX_SMALL_PRODUCTS = 8_000  # whose cross-products are diagonalised
BY_CHANCE = 1e-6  # that the first subjects to leave all missed one visit


def check_size(cohort: Cohort) -> None:
    subjects, exposures, times = len(cohort), len(cohort.exposures), len(cohort.times)
    if exposures > MAX_EXPOSURES or exposures * times > MAX_CELLS:
        raise InputError(
            f"{exposures} exposures at {times} times are past the limit of {MAX_EXPOSURES} "
            f"exposures and {MAX_CELLS} exposure-times. Keep fewer with select(...) (--select), "
            "or place the times on a grid with bin_times(...) (--bin-width)."
        )
    if subjects * exposures * times > MAX_VALUES:
        raise InputError(
            f"{subjects} subjects by {exposures * times} exposure-times are past the limit of "
            f"{MAX_VALUES:,} values. Use fewer exposures, times or subjects."
        )


def check_gaps(gaps: Gaps) -> None:
    if gaps.cells.size * gaps.observed.shape[1] > MAX_VALUES:
        raise InputError(
            f"The subjects' distinct patterns of gaps hold {gaps.cells.size:,} exposure-times in "
            f"all, past the limit of {MAX_VALUES // gaps.observed.shape[1]:,} for this many "
            "exposures and times. Use wider bins of time, or fewer exposures."
        )


def check_model(model: QuadraticModel, study: CohortFrame) -> None:
    if not isinstance(model, LowFR):
        return
    exposures, times = len(study.cohort.exposures), len(study.cohort.times)
    kinds = {model.time_correlation, model.noise_correlation}
    if model.is_latent and study.family.ratio:
        raise InputError(
            f"A {study.family.name} outcome cannot be combined with likelihood='latent', whose "
            "effects have no closed form on the link's scale. Use likelihood='conditional'."
        )
    if model.is_latent and study.surveyed:
        raise InputError(
            "A survey's design cannot be combined with likelihood='latent', as a weight would "
            "change what is known of a subject's factors. Use likelihood='conditional'."
        )
    if model.is_latent and model.time_splines not in ("auto", 0):
        raise InputError(
            "time_splines cannot be combined with likelihood='latent'. Use "
            "likelihood='conditional'."
        )
    if times == 1 and (kinds - {"auto", "compound", "same"} or "same" not in kinds):
        raise InputError("time_correlation and noise_correlation need more than one time.")
    if "unstructured" in kinds and times > MAX_UNSTRUCTURED_TIMES:
        raise InputError(
            f"An 'unstructured' time correlation allows {MAX_UNSTRUCTURED_TIMES} times, not "
            f"{times}. Use 'ar1', or bin the times."
        )
    if isinstance(model.factors, int) and model.factors > exposures:
        raise InputError(f"factors={model.factors} is more than the {exposures} exposures.")


def check_baseline_exposures(study: CohortFrame, readings: Floats) -> None:
    """Refuse visits that subjects had to survive to attend.

    Nothing relates the cohort's times to those of the follow-up, but such a visit gives itself
    away: everyone who left before it lacks it.
    """
    if not (follow_up := study.response.follow_up):
        return
    lengths = follow_up.exit - (0 if follow_up.entry is None else follow_up.entry)
    for place, time in enumerate(study.cohort.times):
        absent = np.isnan(readings[:, :, place]).sum(axis=1) == readings.shape[1]
        first = lengths[~absent].min(initial=np.inf)
        if not absent.all() and absent.mean() ** (early := (lengths < first).sum()) < BY_CHANCE:
            raise InputError(
                f"All {early} subjects followed for less than {first:g} lack the exposures at time "
                f"{time}, so those seem to have been measured after follow-up began. This model "
                "takes every exposure as known from the start, which would let later values "
                "explain earlier events. Keep the earlier times with select(times=...) (--times); "
                "or start follow-up at the last visit, with Surv(entry, exit, event) and a subset "
                "of those still followed; or use BASOFR, which takes exposure as it accrues."
            )


def check_blocks(model: QuadraticModel, cohort: Cohort, factors: int, columns: int) -> None:
    """Bound the widest Gaussian block. `columns` is the size of the time basis."""
    exposures, rank = len(cohort.exposures), model.interaction_rank
    widest = max(factors, columns) ** 2 * rank
    if isinstance(model, QuadraticRegression) and model.prior != "low-rank":
        widest = exposures * columns * (exposures * columns + 1) // 2 * rank
    limit = min(MAX_COEFFICIENTS, MAX_PREDICTOR_VALUES // len(cohort))
    if widest > limit:
        raise InputError(
            f"This model would draw {widest:,} interaction coefficients at once, and the limit "
            f"for {len(cohort):,} subjects is {limit:,}. Use fewer exposures or factors, "
            "time_splines, or a lower interaction_rank."
        )


def check_small_products(model: QuadraticModel, cohort: Cohort, columns: int) -> None:
    """Without all that the subjects can inform, interactions' intervals would be too narrow."""
    products = math.comb(len(cohort.exposures) * columns + 1, 2)
    wanted = model.has_single_effects and model.interaction_rank
    if wanted and min(products, len(cohort) // 2) > MAX_SMALL_PRODUCTS:
        raise InputError(
            f"With over {2 * MAX_SMALL_PRODUCTS + 1:,} subjects, intervals hold for at most "
            f"{MAX_SMALL_PRODUCTS:,} interactions, and this model has {products:,}. Use fewer "
            "exposures, times or time_splines, or interaction_rank=0."
        )
