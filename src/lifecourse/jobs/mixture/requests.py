"""What `lifecourse mixture` can be asked for."""

from dataclasses import dataclass

from lifecourse.requests import EffectRequests


@dataclass(frozen=True)
class Requests(EffectRequests):
    pass
