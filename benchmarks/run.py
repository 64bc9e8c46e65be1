"""Time all that users can do, through the library and the command, with peak memory.

Each analysis runs in a fresh process. With --shared, each method's own script then runs too,
beside its peer or baseline wherever that is installed.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).parent
STEPS = ("import", "read", "fit", "tables", "predict", "plots", "report", "save", "load")


def measure(words, folder, **environment):
    """Wall seconds, peak MB and the output of a Python process."""
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        child = subprocess.Popen(
            [sys.executable, *map(str, words)],
            cwd=folder,
            env=os.environ | environment,
            stdout=output,
            stderr=output,
        )
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        output.seek(0)
        text = output.read()
    if os.waitstatus_to_exitcode(status) not in (0, 3):
        sys.exit(text)
    return seconds, usage.ru_maxrss / 1e3, text


def through_library(words):
    """Prints each step's seconds."""
    marks = [time.perf_counter()]

    def step(result=None):
        marks.append(time.perf_counter())
        return result

    import lifecourse as lc
    from lifecourse.cli.arguments import build_parser
    from lifecourse.cli.inputs import build_model_and_data, fit_options
    from lifecourse.reporting.figures import render

    arguments = step(build_parser().parse_args(words))
    model, data = step(build_model_and_data(arguments))
    fit = step(model.fit(data, **fit_options(arguments)))
    tables = step(fit.tables())
    step(fit.predict(data))
    step(list(render(tables, ["png"])))
    step(lc.report(fit, "report.html"))
    step(fit.save("fit.nc"))
    step(lc.load("fit.nc"))
    seconds = {name: marks[place + 1] - marks[place] for place, name in enumerate(STEPS)}
    print(json.dumps(seconds | {"converged": fit.converged}))


def through_command(words):
    """Prints the seconds spent inside `fit`."""
    from lifecourse.cli.main import main
    from lifecourse.model import Model

    run, spent = Model.run, []

    def timed(*arguments):
        start = time.perf_counter()
        fit = run(*arguments)
        spent.append(time.perf_counter() - start)
        return fit

    Model.run = timed
    main(words)
    print(spent[0])


def analyses(options):
    from analyses import ANALYSES

    print("| Analysis | " + " | ".join(STEPS) + " | MB | command | not fitting | MB |")
    print("| --- " * (len(STEPS) + 5) + "|")
    for name, (command, _) in ANALYSES.items():
        if options.only and not any(word in name for word in options.only):
            continue
        words = [*shlex.split(command), "data.csv", "--seed=1", "--no-progress"]
        words.insert(1, words.pop(-3))
        with tempfile.TemporaryDirectory() as folder:
            measure([HERE / "analyses.py", name], folder)
            if options.compile:
                cold = measure([__file__, "command", *words], folder, NUMBA_CACHE_DIR=folder)
                warm = measure([__file__, "command", *words], folder, NUMBA_CACHE_DIR=folder)
                print(
                    f"{name}: compiling takes {cold[0] - warm[0]:.1f} s and {cold[1]:.0f} MB",
                    flush=True,
                )
                continue
            _, library_memory, text = measure([__file__, "library", *words], folder)
            steps = json.loads(text.splitlines()[-1])
            seconds, memory, text = measure([__file__, "command", *words], folder)
        cells = [name + " (not converged)" * (not steps["converged"])]
        cells += [*(f"{steps[each]:.2f}" for each in STEPS), f"{library_memory:.0f}"]
        cells += [f"{seconds:.1f}", f"{seconds - float(text.split()[-1]):.1f}", f"{memory:.0f}"]
        print(f"| {' | '.join(cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", help="analyses whose names hold any of these words")
    parser.add_argument("--compile", action="store_true", help="time their first run instead")
    parser.add_argument("--shared", type=Path, help="the folder that holds data/ and reference/")
    options = parser.parse_args()
    analyses(options)
    scripts = (
        [] if options.only or options.compile else [["reading.py"], ["cores.py"], ["options.py"]]
    )
    methods = ("lowfr", "basofr", "wqs", "covreg", "latent") if options.shared else ()
    for script, *words in scripts + [[f"{name}.py", options.shared] for name in methods]:
        print(f"\n{script}", flush=True)
        subprocess.run([sys.executable, HERE / script, *words], check=True)


if __name__ == "__main__":
    modes = {"library": through_library, "command": through_command}
    modes[sys.argv[1]](sys.argv[2:]) if sys.argv[1:2] and sys.argv[1] in modes else main()
