"""What `lifecourse qgcomp` can be asked for."""

from dataclasses import dataclass

from lifecourse.requests import BaseRequests


@dataclass(frozen=True)
class Requests(BaseRequests):
    pass
