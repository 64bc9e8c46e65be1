"""Each subject's index, from `lifecourse wqs` and `lifecourse lagged-wqs`."""

from argparse import Namespace
from typing import Any

from lifecourse.cli.requests import Add, Plan, Tables
from lifecourse.errors import InputError
from lifecourse.methods.wqs.model import IndexModel

TABLES = ("subject_index",)


def add_arguments(add: Add) -> None:
    about = "also write a mixture's index for each subject, which is participant data"
    add("--subject-index", action="store_true", help=about)


def plan(arguments: Namespace, model: Any, data: Any) -> Plan:
    if arguments.subject_index and not isinstance(model, IndexModel):
        raise InputError("reverse-dlm has no index. Leave out --subject-index, or use lagged-wqs.")

    def tables(fit: Any) -> Tables:
        if arguments.subject_index:
            yield "subject_index", fit.subject_index(data)

    return tables
