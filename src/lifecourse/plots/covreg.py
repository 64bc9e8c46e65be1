"""Figures of covariance regression."""

from lifecourse.plots.covreg_checks import beside_the_sample, heterogeneity_checks
from lifecourse.plots.covreg_groups import group_estimates, reference_ranges
from lifecourse.plots.style import Drawing

FIGURES: dict[str, Drawing] = {
    "group_estimates": group_estimates,
    "reference_ranges": reference_ranges,
    "beside_the_sample": beside_the_sample,
    "heterogeneity_checks": heterogeneity_checks,
}
