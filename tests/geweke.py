"""Geweke's joint-distribution test, for any sampler.

Parameters are drawn from the prior and data from the model, both in plain NumPy. Sweeps of a
correct sampler, alternating with fresh data, leave every statistic's distribution unchanged.
Many short independent runs make the comparison of start and end a simple paired test.
"""

import pandas as pd


def paired_z_scores(run, runs):
    """`run()` gives two mappings of statistics: at a draw from the prior, and after sweeps."""
    starts, ends = zip(*(run() for _ in range(runs)), strict=True)
    changes = pd.DataFrame(ends) - pd.DataFrame(starts)
    assert changes.notna().all(axis=None), "a statistic is NaN"
    moved = changes.loc[:, (changes != 0).any()]  # some are constant in some models
    return moved.mean() / moved.sem()


def z_scores_of_chain(chain, draw_parameters, draw_data, statistics, runs):
    """The usual run: three draws of a chain, each on fresh data."""

    def run():
        draw_parameters()
        draw_data()
        before = statistics()
        for step in range(3):
            if step:
                draw_data()
            chain.draw(False)
        return before, statistics()

    return paired_z_scores(run, runs)
