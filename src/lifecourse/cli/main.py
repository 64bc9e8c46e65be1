"""The entry point: parse, run, and turn what went wrong into one message and a status."""

import atexit
import gc
import io
import sys
import warnings
from collections.abc import Sequence
from pkgutil import resolve_name

from lifecourse.cli.arguments import parse
from lifecourse.errors import ConvergenceWarning, InputError

BAD_INPUT, NOT_CONVERGED, INTERRUPTED = 2, 3, 130


def main(argv: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # which may lack the letters of users' labels
            stream.reconfigure(errors="backslashreplace")
    try:
        if (analysis := parse(argv)) is None:
            return 0
        # Importing and compiling make millions of lasting objects, which are slow to sweep.
        gc.set_threshold(20_000)
        atexit.register(gc.freeze)
        from lifecourse.reporting.ownership import holding

        quiet = warnings.catch_warnings(action="ignore", category=ConvergenceWarning)
        with holding(analysis.out), quiet:
            fit = resolve_name(f"lifecourse.cli.{analysis.command.run}")(analysis)
    except InputError as error:
        print(f"lifecourse: {error}", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        print("lifecourse: interrupted.", file=sys.stderr)
        return INTERRUPTED
    if not fit.converged:
        print(f"lifecourse: {fit.verdict()}", file=sys.stderr)
    return INTERRUPTED if fit.interrupted else 0 if fit.converged else NOT_CONVERGED
