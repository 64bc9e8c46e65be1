"""What is to be done, whether flags or analysis.toml said so."""

from collections.abc import Container, Mapping
from dataclasses import MISSING, dataclass, fields
from pathlib import Path
from typing import Any, Generic, Self, TypeVar

from lifecourse.cli.commands import Command, Running
from lifecourse.cli.flags import spelled, typed
from lifecourse.cli.sources import Arrangement, Files, Preparation
from lifecourse.errors import InputError, as_list, check_known, listed
from lifecourse.options import check_value
from lifecourse.words import names

Own = TypeVar("Own")
Group = TypeVar("Group")


@dataclass(frozen=True)
class Analysis(Generic[Own]):
    words: Mapping[str, str]  # the "command", and a job's "model"
    command: Command
    given: Mapping[str, Any]  # the options that were set, each of its field's type
    recipe: Path | None = None  # the file that it was read from

    @classmethod
    def of(
        cls, words: Mapping[str, str], command: Command, given: Mapping[str, Any], source: str = ""
    ) -> Self:
        """From a flag's words or a TOML value for each option. `source` names the file."""
        options, values = command.options(), {}
        check_known("key", given, options, source)
        for name, option in options.items():
            if name in given:
                place = f"{source}, key {name!r}" if source else spelled(name)
                values[name] = value = typed(given[name], option.type, place)
                choices = option.metadata.get("words")
                if choices and name not in getattr(command.model, "__dataclass_fields__", ()):
                    check_value(place, value, value in choices, f"one of {listed(choices)}")
        values = {name: value for name, value in values.items() if value not in ((), {})}
        if lacking := [spelled(name) for name in required_by(command) if name not in values]:
            raise InputError(f"{source}: these are required: {', '.join(lacking)}.")
        return cls(words, command, values)

    @property
    def files(self) -> Files:
        return self.group(Files)

    @property
    def arrangement(self) -> Arrangement:
        return self.group(Arrangement)

    @property
    def preparation(self) -> Preparation:
        return self.group(Preparation)

    @property
    def own(self) -> Own:
        """The command's own options: a job's, or a model's requests."""
        return self.group(self.command.own)

    @property
    def running(self) -> dict[str, Any]:
        """The keywords that were given for `fit`, or for a job."""
        return self._given_of(Running)

    @property
    def out(self) -> Path:
        return self.given.get("out", Path(self.command.out)).expanduser()

    @property
    def inputs(self) -> list[Path]:
        """The files that are read."""
        values = [self.recipe, *(each for name, each in self.given.items() if name != "out")]
        flat = (each for value in values for each in as_list(value))
        return [each.expanduser() for each in flat if isinstance(each, Path)]

    def group(self, kind: type[Group]) -> Group:
        return kind(**self._given_of(kind))

    def model(self, columns: Container[str] = ()) -> Any:
        """Names are split at commas, unless they are among the `columns`."""
        kind, options = self.command.model, self._given_of(self.command.model)
        for option in fields(kind):
            if isinstance(value := options.get(option.name), dict):
                options[option.name] = {key: names(each, columns) for key, each in value.items()}
            elif isinstance(value, tuple) and option.metadata.get("commas", True):
                options[option.name] = names(value, columns)
        return (kind.published if self.given.get("published") else kind)(**options)

    def check_needs(self) -> None:
        """Refuse an option that means nothing without another."""
        for name, option in self.command.options().items():
            needs = option.metadata.get("needs")
            if needs and name in self.given and not any(map(self.given.get, needs)):
                others = " or ".join(map(spelled, needs))
                raise InputError(f"{spelled(name)} has no effect without {others}.")

    def refuse(self, groups: tuple[type, ...], reason: str, but: Container[str] = ()) -> None:
        """Refuse the options of these groups, which would be ignored."""
        for option in (each for group in groups for each in fields(group)):
            changed = self.given.get(option.name, option.default) != option.default
            if changed and option.name not in but:
                raise InputError(f"{spelled(option.name)} {reason}.")

    def _given_of(self, kind: Any) -> dict[str, Any]:
        return {
            each.name: self.given[each.name] for each in fields(kind) if each.name in self.given
        }


def required_by(command: Command) -> list[str]:
    return [
        name
        for name, option in command.options().items()
        if name in command.requires or option.default is option.default_factory is MISSING
    ]
