"""What the regressions on several exposures have in common: their cells, subgroups and words."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from lifecourse.data.accepting import check_prepared, preparation
from lifecourse.data.cohort import Cohort
from lifecourse.data.repeating import repeat_steps
from lifecourse.data.table import Source, Table
from lifecourse.errors import InputError
from lifecourse.numerics.arrays import Floats
from lifecourse.regression.families import FAMILIES
from lifecourse.regression.mixture import Cell, cell_readings
from lifecourse.regression.modifiers import Subgroups
from lifecourse.results.hazards import CHECKED
from lifecourse.results.regressed import RegressedFit
from lifecourse.results.wording import in_words

MAX_FINDINGS = 8


@dataclass(frozen=True, eq=False, repr=False)
class MixtureFit(RegressedFit):
    @cached_property
    def cells(self) -> list[Cell]:
        return [Cell(*each) for each in self.facts["cells"]]

    def _needs(self) -> dict[str, object]:
        modified = dict.fromkeys(("modified_effects", "modifier_differences"), self.model.modifiers)
        return {**modified, "proportional_hazards": self.facts["proportionality"]}

    def _subgroups(
        self,
        effects: pd.DataFrame,
        steps: Floats,
        level: float,
        about: str,
        differences: bool = False,
    ) -> pd.DataFrame:
        """The `effects`, each times its step, at each level or against the first."""
        if not (subgroups := [Subgroups(**each) for each in self.facts["subgroups"]]):
            raise InputError("This fit has no modifiers. Name them in modifiers= (--modifiers).")
        name, places = "differences" if differences else "modified", range(len(subgroups))
        keys = pd.concat([each.keys(effects, differences) for each in subgroups])
        values = np.hstack([self._scaled(self.arrays[f"{name}_{k}"], steps) for k in places])
        about += ", against the first subgroup" if differences else ", in each subgroup"
        table = self.estimates(keys, values, level, about)
        if differences:
            table["p_interaction"] = np.hstack([self.arrays[f"interactions_{k}"] for k in places])
        return table

    def _interquartile(self, names: list[str], level: float) -> pd.DataFrame:
        about = f"Difference in {self.effect_scale.measure} from the 25th to the 75th percentile"
        keys = pd.DataFrame({"exposure": names})
        return self.estimates(keys, self.arrays["interquartile"], level, about)

    @staticmethod
    def _scaled(values: Floats, steps: Floats) -> Floats:
        """`Estimates` with the same number for each step."""
        return np.vstack([values[:2] * np.repeat(steps, values.shape[1] // len(steps)), values[2:]])

    def _new_subjects(
        self, data: Cohort | Source, cells: Sequence[Cell], whole: bool = True
    ) -> Table | Cohort:
        """Prepared as the fit's were, and if `whole`, with all these cells."""
        subjects = repeat_steps(self.facts["steps"], data)
        names = list(dict.fromkeys(cell.exposure for cell in cells))
        fitted = preparation(names, self.facts["logged"], self.facts.get("corrections", {}))
        if isinstance(subjects, Cohort):
            check_prepared(subjects.select(names), fitted)
        elif fitted != preparation(names, (), {}) or cells[0].time is not None:
            raise InputError("This fit was to a cohort. Make one of the new subjects likewise.")
        if whole and (gaps := np.argwhere(np.isnan(cell_readings(subjects, cells)[0]))).size:
            table = subjects if isinstance(subjects, Table) else subjects.subjects
            raise InputError(
                f"{table.source}, row {table.frame.index[gaps[0, 0]]}: {cells[gaps[0, 1]]} is "
                "missing, so this subject cannot be predicted. Fill it in, or remove the row."
            )
        return subjects

    def shared_lines(self) -> list[str]:
        facts, lines = self.facts, []
        if facts["event"]:
            lines.append(f"The event is {self.effect_scale.outcome} ({facts['events']} subjects).")
        if sums := facts.get("sums_left_out"):
            lines.append(f"Left out, as the regression has its parts: {in_words(sums)}.")
        return lines

    def regression_methods(self, terms: str) -> list[str]:
        family, survival = FAMILIES[self.facts["family"]], self.facts["family"] == "survival"
        ties = ", with Efron's treatment of ties" * survival
        lines = [f"We fitted {family.model} regression on {terms}{ties}."]
        lines += [f"Standard errors were {self._errors()}.", *[CHECKED] * survival]
        if self.model.modifiers:
            lines.append(
                "Subgroups' effects came from product terms, in a further regression for each "
                "modifier."
            )
        return lines + ["Firth's penalty kept every estimate finite."] * self.facts["penalised"]

    def modification(self, differences: pd.DataFrame, name: Callable[[Any], str]) -> list[str]:
        """The findings in `modifier_differences`, where `name` says what a row's effect is of."""
        clear = differences.query("p_interaction <= 0.05 and p_value <= 0.05").sort_values(
            "p_value"
        )
        lines = [
            f"The effect of {name(row)} differs by {self.effect_scale.difference(row)} between "
            f"{row.level} and {row.reference} ({row.modifier})."
            for row in clear[:MAX_FINDINGS].itertuples()
        ]
        known = differences["estimate"].count()
        if lines and known > 1:
            lines.append(
                f"Of {known} differences, {len(clear)} {'are' if len(clear) > 1 else 'is'} clear; "
                f"about {0.05 * known:.1f} would be by chance."
            )
        elif known and not lines:
            lines.append(f"No effect differs clearly by {' or '.join(self.model.modifiers)}.")
        if blank := len(differences) - known:
            lines.append(
                f"Of the differences between subgroups, {blank} cannot be estimated: in some "
                "subgroup the outcome does not vary, or the exposure is missing or constant."
            )
        return lines
