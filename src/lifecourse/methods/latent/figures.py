"""The figures of a latent trait, and of a scan for variants."""

import numpy as np
import pandas as pd
from scipy.special import log_ndtr

from lifecourse.data.times import natural_key
from lifecourse.plots.forest import forest
from lifecourse.plots.style import COLOURS, Axes, Figure, caption, new_figure
from lifecourse.tables import captioned

ESTIMATES = ["estimate", "sd", "lower", "upper"]
GRID = 1500, 600  # finer than a figure's pixels; points in one cell are drawn once


def loadings(table: pd.DataFrame, sds: dict[str, float]) -> Figure:
    """In SDs of each continuous phenotype, so that they share an axis."""
    names = table["phenotype"]
    if "inclusion" in table:
        names = names + table["inclusion"].map(" ({:.2f})".format)
    about = "Loading, in the phenotype's SDs or on the probit scale"
    about += " (brackets: probability of inclusion)" * ("inclusion" in table)
    return _forest(names, table, 1 / table["phenotype"].map(sds), about)


def latent_effects(table: pd.DataFrame, by_term: dict[str, float]) -> Figure:
    """A continuous covariate's effect is per SD, so that days and alleles share an axis."""
    steps = table["term"].map(by_term)
    names = table["term"] + steps.map(lambda step: f", per {step:.4g} (1 SD)" * (step != 1))
    return _forest(names, table, steps, "Difference in the trait")


def refits(table: pd.DataFrame) -> Figure:
    names = table["variant"] + table["pleiotropic"].map(" ({:.2f})".format)
    about = "Difference in the trait per allele (brackets: the probability of pleiotropy)"
    return _forest(names, table, 1.0, about)


def _forest(names: pd.Series, table: pd.DataFrame, factor: pd.Series | float, about: str) -> Figure:
    shown = table[ESTIMATES].mul(factor, axis=0)
    shown.insert(0, "name", names)
    return forest(captioned(shown, about))


def trait_scores(table: pd.DataFrame) -> Figure:
    """Their distribution, which shows no subject."""
    figure = new_figure(2.8)
    axes = figure.subplots()
    axes.hist(table["estimate"].dropna(), 40, color=COLOURS[0])
    axes.set(xlabel=f"Trait score (median SD {table['sd'].median():.2g})", ylabel="Visits")
    return figure


def manhattan(table: pd.DataFrame, threshold: float | None) -> Figure:
    """By chromosome and position. Variants with no place come last, in the table's order."""
    figure = new_figure(3.2)
    axes = figure.subplots()
    table = table[table["z"].notna()]
    x, band = _along_genome(axes, table)
    y = -(log_ndtr(-table["z"].abs().to_numpy()) + np.log(2)) / np.log(10)
    if len(table):
        cells = (np.array([x / (x.max() or 1), y / (y.max() or 1)]).T * GRID).astype(int).T
        drawn = np.unique(cells[0] * (GRID[1] + 1) + cells[1], return_index=True)[1]
        for parity, colour in enumerate((COLOURS[0], COLOURS[5])):
            which = drawn[band[drawn] % 2 == parity]
            axes.plot(x[which], y[which], ".", color=colour, markersize=3, rasterized=True)
        best = y.argmax()
        side = "right" if x[best] > x.max() / 2 else "left"
        name = table["variant"].iloc[best]
        axes.annotate(name, (x[best], y[best]), (0, 4), textcoords="offset points", ha=side)
    if threshold:
        axes.axhline(-np.log10(threshold), color=COLOURS[1], linewidth=0.8, linestyle="--")
        axes.set_title(f"Dashed: p = {threshold:.2g}, Bonferroni's 5%", loc="right")
    axes.margins(x=0.01, y=0.08)
    axes.set(ylabel="-log10 p", ylim=(0, None))
    return figure


def _along_genome(axes: Axes, table: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Each variant's place on the axis, which this labels, and its chromosome's number."""
    x, band = np.arange(len(table), dtype=float), np.zeros(len(table), int)
    if "chromosome" not in table or table.empty:
        axes.set_xlabel("Variant, in the order given")
        return x, band
    position = table["position"].to_numpy(float)
    codes, names = pd.factorize(table["chromosome"].where(np.isfinite(position)))
    members = {
        str(names[code]): np.flatnonzero(codes == code)
        for code in sorted(range(len(names)), key=lambda code: natural_key(str(names[code])))
    }
    if len(members) == 1 and codes.min() == 0:
        axes.set_xlabel(f"Position on chromosome {names[0]}")
        return position, band
    total = sum(np.ptp(position[which]) for which in members.values()) or 1.0
    offsets = {name: position[which] - position[which].min() for name, which in members.items()}
    if (unplaced := np.flatnonzero(codes < 0)).size:
        members["?"], offsets["?"] = unplaced, np.linspace(0, 0.05 * total, unplaced.size)
    ticks: dict[float, str] = {}
    start = 0.0
    for number, (name, which) in enumerate(members.items()):
        x[which], band[which] = start + offsets[name], number
        middle = start + offsets[name].max() / 2
        if middle - max(ticks, default=-total) > 0.014 * total * len(name):
            ticks[middle] = name
        start += offsets[name].max() + 0.005 * total
    axes.set_xticks(list(ticks), list(ticks.values()))
    axes.set_xlabel("Chromosome")
    return x, band


def qq(table: pd.DataFrame) -> Figure:
    figure = new_figure(3.6)
    axes = figure.subplots()
    axes.fill_between(table["expected"], table["lower"], table["upper"], color="0.88", linewidth=0)
    axes.plot(table["expected"], table["expected"], color="0.4", linewidth=0.8)
    axes.plot(table["expected"], table["observed"], ".", color=COLOURS[0], markersize=4)
    axes.set_xlabel("Expected -log10 p (grey: 95% band for independent null variants)")
    axes.set(ylabel="Observed -log10 p", title=caption(table))
    return figure
