"""What is refused before any work."""

from lifecourse.settings import check_bytes

MIN_DF = 10  # of the residuals, for the errors of a regression on every exposure


def check_memory(
    subjects: int, times: int, exposures: int, terms: int, resamples: int = 0, fitted: int = 0
) -> None:
    """`fitted` is the number of exposures in each of a resample's fits."""
    data = subjects * times * (5 * exposures + terms) + 2 * times**2
    ensemble = resamples * (subjects + times * exposures * (fitted + 6))
    advice = ["fewer exposures"]
    advice += ["wider bins of time (bin_times, or --bin-width)"] * (times > 1)
    advice += ["fewer resamples or splits", "ensemble='subsets'"] * (ensemble > data)
    what = f"{subjects:,} subjects by {times:,} times by {exposures:,} exposures"
    check_bytes(8 * (data + ensemble), what, f"Use {', or '.join(advice)}.")


def fewest_subjects(fitted: int, terms: int) -> int:
    """A regression on so many exposures and covariate terms needs residuals to spare."""
    return max(10, fitted + terms + 2)
