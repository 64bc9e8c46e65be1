"""Each analysis step by step in the library, and then through the command, in fresh processes."""

import json
import sys
import time
from importlib import import_module

STEPS = ("import", "read", "fit", "tables", "predict", "plots", "report", "save", "load")
REPEATS = 3  # of a command at a paper's size; the median counts


def through_library(words):
    """Each step's seconds."""
    marks = [time.perf_counter()]

    def step(result=None):
        marks.append(time.perf_counter())
        return result

    import lifecourse as lc
    from lifecourse.cli.arguments import parse
    from lifecourse.cli.inputs import build_model_and_data
    from lifecourse.reporting.figures import render

    analysis = step(parse(words))
    model, data = step(build_model_and_data(analysis))
    fit = step(model.fit(data, **analysis.running))
    tables = step(fit.tables())
    step(fit.predict(data))
    step(render(tables, ["png"]))
    step(lc.report(fit, "report.html"))
    step(fit.save("fit.nc"))
    step(lc.load("fit.nc"))
    seconds = {name: marks[place + 1] - marks[place] for place, name in enumerate(STEPS)}
    return seconds | {"converged": fit.converged}


def through_command(words):
    """The seconds that go on advancing chains or permuting, and on nothing else."""
    from lifecourse.cli.main import main
    from lifecourse.model import Model, SampledModel

    run, spent = Model.run, []

    def watched(model, *arguments):
        if "permutations" in model.__dataclass_fields__:
            owner, name = import_module("lifecourse.regression.permutation"), "permute"
        elif isinstance(model, SampledModel):
            owner, name = import_module("lifecourse.sampling.runner").Chains, "advance"
        else:
            spent.append(0.0)
            return run(model, *arguments)
        sampling = getattr(owner, name)

        def timed(*arguments, **options):
            start = time.perf_counter()
            result = sampling(*arguments, **options)
            spent.append(time.perf_counter() - start)
            return result

        setattr(owner, name, timed)
        return run(model, *arguments)

    Model.run = watched
    main(words)
    assert spent
    return sum(spent)


def main(arguments):
    import numpy as np
    from analyses import ANALYSES, laid_out
    from timing import header, in_python, row

    header("Analysis", *STEPS, "MB", "command", "not sampling", "MB")
    commands = {}
    for name in filter(arguments.wants, ANALYSES):
        with laid_out(name) as (words, folder):
            in_python("-m", "lifecourse", *words, folder=folder)  # compiles, if need be
            library = in_python(__file__, "library", *words, folder=folder)
            repeats = REPEATS if name.endswith("paper") else 1
            runs = [in_python(__file__, "command", *words, folder=folder) for _ in range(repeats)]
        steps = json.loads(library.output)
        figures = [(s.seconds, s.seconds - float(s.output.split()[-1]), s.megabytes) for s in runs]
        seconds, rest, memory = commands[name] = np.median(figures, axis=0)
        cells = [*(f"{steps[each]:.2f}" for each in STEPS), f"{library.megabytes:.0f}"]
        cells += [f"{seconds:.1f}", f"{rest:.1f}", f"{memory:.0f}"]
        row(name + " (not converged)" * (not steps["converged"]), *cells)

    print()
    header("Ten times the subjects", "Time", "Memory")
    for name in commands:
        if name.endswith("paper") and (larger := name.replace("paper", "ten times")) in commands:
            seconds, _, memory = commands[larger] / commands[name]
            row(name.removesuffix(", paper"), f"{seconds:.1f}", f"{memory:.1f}")


if __name__ == "__main__":
    through = {"library": through_library, "command": through_command}[sys.argv[1]]
    print(json.dumps(through(sys.argv[2:])))
