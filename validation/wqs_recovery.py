"""Power in the data of `lc.simulate`."""

from functools import partial

from common import parser, study
from wqs_scenarios import means, replicates

import lifecourse as lc

PERMUTATIONS = 39


def from_generator(model, label, count, generator, score):
    seeds = [seed + 1 for _, seed in replicates(label, count)]  # the fit's stream is not the data's
    return means(study(model, lambda seed: generator(seed=seed - 1), seeds, score))


def one_time(count):
    """The default's power for a weak effect, and that of the published holdout."""

    def score(fit, _):
        return {"power": fit.mixture_effect()["p_value"][0] <= 0.05}

    given = "y ~ sex + age", [f"x{j}" for j in range(1, 11)]
    models = {
        "WQS": lc.WQS(*given, permutations=PERMUTATIONS),
        "WQS.published": lc.WQS.published(*given),
    }
    generator = partial(lc.simulate.mixture, subjects=300, effect=0.25)
    for name, model in models.items():
        print(name, from_generator(model, "gaussian0.25", count, generator, score), flush=True)


def papers_case(case, count):
    """How often there is a negative window around birth, and which exposures lead it."""

    def score(fit, _):
        birth = fit.window_weights().query("direction == 'negative' and start <= 1 and end >= -2")
        leaders = birth["exposure"].tolist()
        return {
            "any window": len(fit.windows()) > 0,
            "around birth": bool(leaders),
            "x4 first": leaders[:1] == ["x4"],
            "x4 and x7 first": set(leaders[:2]) == {"x4", "x7"},
        }

    model = lc.LaggedWQS("y ~ sex + iq + ses", permutations=PERMUTATIONS)
    generator = partial(lc.simulate.lagged_mixture, case)
    print("Case", case, from_generator(model, f"case {case}", count, generator, score), flush=True)


if __name__ == "__main__":
    command = parser(__doc__, shared=False)
    command.add_argument("--replicates", type=int, default=400)
    count = command.parse_args().replicates
    one_time(count // 2)
    for case in (1, 2, 3):
        papers_case(case, count // 8)
