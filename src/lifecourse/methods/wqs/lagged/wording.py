"""What a fit says in words. It speaks of associations, never of causes."""

from typing import Any

from lifecourse.methods.wqs import wording as shared
from lifecourse.methods.wqs.curves import wording as curves


def description(fit: Any) -> list[str]:
    lines = [*curves.description(fit), shared.scoring(fit), *shared.non_detects(fit)]
    lines += shared.opposition(fit, fit.series)
    if count := fit.arrays["incomplete"].sum():
        lines.append(f"{count:,} visits that lack some of the exposures were left out.")
    return lines


def findings(fit: Any, *, level: float = 0.95) -> list[str]:
    lines = curves.findings(fit, level=level)
    windows = fit.window_weights(level=level).groupby(["direction", "start"], sort=False)
    for place, (_, weights) in enumerate(windows):
        lines[place] += f" {shared.heaviest(weights)}"
    return lines


def methods(fit: Any) -> str:
    bandwidth = fit.facts["bandwidth"]
    pooling = f", pooled with its neighbours by a Gaussian kernel of SD {bandwidth:.3g}"
    index = "The index of each subject, from the resamples that left it out,"
    index = index if fit.model.calibrated else "The index, on the same subjects,"
    return (
        f"Lagged weighted quantile sum regression was fitted ({shared.PAPER}). "
        f"{shared.scoring(fit)} {shared.ensemble(fit)} That was done at each time"
        f"{pooling * bool(bandwidth)}, adjusting for the covariates. "
        f"{curves.inference(fit, index, 'directions')}"
    )
