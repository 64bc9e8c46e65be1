"""Each subject's index, from `lifecourse wqs` and `lifecourse lagged-wqs`."""

from argparse import Namespace
from typing import Any

from lifecourse.cli.requests import Add, Plan, Tables


def add_arguments(add: Add) -> None:
    """These commands have no tables beyond their fits' own."""


def plan(arguments: Namespace, model: Any, data: Any) -> Plan:
    def tables(fit: Any) -> Tables:
        yield from ()

    return tables
