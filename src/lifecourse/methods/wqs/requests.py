"""Each subject's index, from `lifecourse wqs` and `lifecourse lagged-wqs`."""

from dataclasses import dataclass
from typing import Any, ClassVar

from lifecourse.errors import InputError
from lifecourse.methods.wqs.model import IndexModel
from lifecourse.options import option
from lifecourse.requests import BaseRequests, Plan, Reader, Tables


@dataclass(frozen=True)
class Requests(BaseRequests):
    TABLES: ClassVar = ("subject_index",)

    subject_index: bool = option(
        False, "also write a mixture's index for each subject, which is participant data"
    )

    def plan(self, model: Any, data: Any, read: Reader) -> Plan:
        if self.subject_index and not isinstance(model, IndexModel):
            raise InputError(
                "reverse-dlm has no index. Leave out --subject-index, or use lagged-wqs."
            )

        def tables(fit: Any) -> Tables:
            if self.subject_index:
                yield "subject_index", fit.subject_index(data)

        return tables
