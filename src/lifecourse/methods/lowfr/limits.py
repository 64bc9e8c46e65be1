"""Sizes and combinations that are refused before any work."""

from lifecourse.data.cohort import Cohort
from lifecourse.errors import InputError
from lifecourse.methods.lowfr.model import LowFR, QuadraticModel, QuadraticRegression

MAX_EXPOSURES = 100
MAX_CELLS = 600  # exposures times times
MAX_VALUES = 30_000_000  # subjects times cells
MAX_UNSTRUCTURED_TIMES = 12
MAX_COEFFICIENTS = 4_500  # drawn in one block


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


def check_model(model: QuadraticModel, cohort: Cohort, family: str, columns: int) -> None:
    """`columns` is the size of the time basis."""
    exposures, times = len(cohort.exposures), len(cohort.times)
    blocks = [columns**2 * model.interaction_rank]
    if isinstance(model, QuadraticRegression):
        size = exposures * columns
        dense = size + size * (size + 1) // 2 * model.interaction_rank
        blocks.append(exposures**2 * model.interaction_rank if model.prior == "low-rank" else dense)
    elif isinstance(model, LowFR):
        kinds = {model.time_correlation, model.noise_correlation}
        if family == "binary" and model.is_latent:
            raise InputError(
                "A binary outcome cannot be combined with likelihood='latent', whose effects "
                "have no closed form on the log-odds scale. Use likelihood='conditional'."
            )
        if columns < times and model.is_latent:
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
        if isinstance(model.factors, int):
            if model.factors > exposures:
                raise InputError(
                    f"factors={model.factors} is more than the {exposures} exposures. Use fewer."
                )
            blocks.append(model.factors**2 * model.interaction_rank)
    if max(blocks) > MAX_COEFFICIENTS:
        raise InputError(
            f"This model would draw {max(blocks):,} coefficients at once, and the limit is "
            f"{MAX_COEFFICIENTS:,}. Use fewer exposures or factors, time_splines, a lower "
            "interaction_rank, or LowFR's defaults."
        )
