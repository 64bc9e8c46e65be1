"""What a command's first run takes beyond its second."""

from analyses import ANALYSES, laid_out
from timing import header, in_python, row


def main(arguments):
    header("Command", "Compiling, s", "MB")
    for name in filter(arguments.wants, ANALYSES):
        if name.endswith("paper"):
            with laid_out(name) as (words, folder):
                cold, warm = (
                    in_python("-m", "lifecourse", *words, folder=folder, NUMBA_CACHE_DIR=folder)
                    for _ in range(2)
                )
            row(words[0], f"{cold.seconds - warm.seconds:.1f}", f"{cold.megabytes:.0f}")
