"""Time all that users can do, through the library and the command, with peak memory."""

import argparse
import sys
import warnings
from importlib import import_module
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "validation"))
SECTIONS = (
    "steps",
    "compiling",
    "cores",
    "reading",
    "options",
    "large",
    "scaling",
    "imputing",
    "ratios",
)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--sections", nargs="+", choices=SECTIONS, default=SECTIONS)
    add("--only", nargs="+", default=[""], help="the rows whose names hold any of these words")
    add("--shared", type=Path, help="the folder that holds data/ and reference/, for the ratios")
    add("--rscript", nargs="+", default=["Rscript"], help="where to look for R's packages")
    add("--basofr", type=Path, help="a copy of the BASOFR authors' repository")
    arguments = parser.parse_args()
    arguments.wants = lambda name: any(word in name for word in arguments.only)
    warnings.filterwarnings("ignore", "NOT CONVERGED")
    for section in arguments.sections:
        print(f"\n## {section.capitalize()}\n", flush=True)
        import_module(section).main(arguments)
