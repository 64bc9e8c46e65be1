"""How a fit is to be run, and the limits on a run."""

import secrets
from dataclasses import dataclass
from typing import TYPE_CHECKING

from lifecourse.errors import InputError
from lifecourse.options import check_count

if TYPE_CHECKING:
    from lifecourse.sampling.checkpoint import Checkpoint

MAX_CHAINS, MAX_DRAWS = 64, 4_000_000
MAX_BYTES = 4_000_000_000  # of a fit's lasting arrays


@dataclass(frozen=True)
class Settings:
    seed: int | None = None
    chains: int = 4
    draws: int | None = None
    tune: int | None = None
    cores: int | None = None
    progress: bool = True
    checkpoint: "Checkpoint | None" = None
    monitor: str | None = None  # the one table that must converge, if not all

    def __post_init__(self) -> None:
        least = {"seed": 0, "chains": 1, "draws": 1, "tune": 0, "cores": 1}
        for name, smallest in least.items():
            if getattr(self, name) is not None or name == "chains":
                check_count(name, getattr(self, name), smallest)
        if (
            self.chains > MAX_CHAINS
            or self.chains * max(self.draws or 0, self.tune or 0) > MAX_DRAWS
        ):
            raise InputError(
                f"The limit is {MAX_CHAINS} chains, and {MAX_DRAWS:,} draws in all. Ask for fewer, "
                "or leave draws out to sample until convergence."
            )

    def chosen_seed(self) -> int:
        """The seed given, or else a new one."""
        return secrets.randbelow(2**31) if self.seed is None else int(self.seed)


def check_bytes(needed: float, what: str, advice: str) -> None:
    if needed > MAX_BYTES:
        raise InputError(
            f"{what} would need {needed / 1e9:.1f} GB, past the limit of {MAX_BYTES / 1e9:g} GB. "
            f"{advice}"
        )


def available_cores() -> int:
    """Within this process's affinity and its container's quota."""
    from loky import cpu_count

    return int(cpu_count())
