"""Trait scores from `lifecourse latent-trait`."""

from argparse import Namespace
from typing import Any

from lifecourse.cli.requests import Add, Plan, Tables

TABLES = ("trait_scores",)


def add_arguments(add: Add) -> None:
    about = "also write trait_scores.csv, which has a row per visit with the subject's ID"
    add("--trait-scores", action="store_true", help=about)


def plan(arguments: Namespace, model: Any, data: Any) -> Plan:
    def tables(fit: Any) -> Tables:
        if arguments.trait_scores:
            yield "trait_scores", fit.trait_scores(data)

    return tables
