"""The entry point: parse, run, and turn what went wrong into one message and a status."""

import atexit
import gc
import io
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from lifecourse.cli.arguments import build_parser
from lifecourse.errors import ConvergenceWarning, InputError

BAD_INPUT, NOT_CONVERGED, INTERRUPTED = 2, 3, 130


def main(argv: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # which may lack the letters of users' labels
            stream.reconfigure(errors="backslashreplace")
    parser = build_parser()
    try:
        arguments = parser.parse_args(argv)
        if arguments.version:
            from importlib.metadata import version

            print(f"lifecourse {version('lifecourse')}")
            return 0
        if arguments.command is None:
            parser.print_help()
            return 0
        # Importing and compiling make millions of lasting objects, which are slow to sweep.
        gc.set_threshold(20_000)
        atexit.register(gc.freeze)
        if arguments.command == "run":
            from lifecourse.cli import recipe

            arguments = recipe.read(arguments.recipe, arguments.out)
        module, function = arguments.run.split(".")
        from lifecourse.reporting.ownership import holding

        arguments.out = arguments.out.expanduser()
        quiet = warnings.catch_warnings(action="ignore", category=ConvergenceWarning)
        with holding(arguments.out), quiet:
            fit = getattr(import_module(f"lifecourse.cli.{module}"), function)(arguments)
    except InputError as error:
        print(f"lifecourse: {error}", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        print("lifecourse: interrupted.", file=sys.stderr)
        return INTERRUPTED
    if not fit.converged:
        print(f"lifecourse: {fit.verdict()}", file=sys.stderr)
    return INTERRUPTED if fit.interrupted else 0 if fit.converged else NOT_CONVERGED
