"""Numba's counting of references, left out where something else keeps an array alive."""

from collections import Counter, defaultdict
from functools import cache
from typing import Any

from numba import types
from numba.core import ir
from numba.core.datamodel import default_manager
from numba.core.lowering import Lower


class SparingLower(Lower):
    def pre_lower(self) -> None:
        super().pre_lower()
        assignments = (each for b in self.blocks.values() for each in b.find_insts(ir.Assign))
        counts = Counter(each.target.name for each in assignments)
        self.set_once = {name for name, count in counts.items() if count == 1}
        self.uncounted = self._parts_of_arguments() | self._brief_parts()

    def lower_inst(self, instruction: Any) -> None:
        name = instruction.target.name if isinstance(instruction, ir.Assign) else None
        self.context.enable_nrt = name not in self.uncounted
        super().lower_inst(instruction)
        self.context.enable_nrt = True

    def delvar(self, name: str) -> None:
        if self.is_counted(name):
            super().delvar(name)

    def is_counted(self, name: str) -> bool:
        return name not in self.uncounted and has_owner(self.typeof(name))

    def incref(self, kind: Any, value: Any) -> None:
        if has_owner(kind):
            super().incref(kind, value)

    def decref(self, kind: Any, value: Any) -> None:
        if has_owner(kind):
            super().decref(kind, value)

    def _parts_of_arguments(self) -> set[str]:
        """The variables that only ever hold an argument, or a field or view of one."""
        sources = defaultdict(set)
        for block in self.blocks.values():
            for assignment in block.find_insts(ir.Assign):
                name, value = assignment.target.name, assignment.value
                sources[name].add(name if isinstance(value, ir.Arg) else self._whole_of(value))
        parts = set(sources)
        while others := {name for name in parts if not sources[name] <= parts}:
            parts -= others
        return parts

    def _brief_parts(self) -> set[str]:
        """The variables that hold a field or a view within one block, while its whole lives."""
        brief: set[str] = set()
        for block in self.blocks.values():
            wholes: dict[str, str] = {}
            for each in block.find_insts((ir.Assign, ir.Del)):
                name = each.value if isinstance(each, ir.Del) else each.target.name
                wholes = {part: whole for part, whole in wholes.items() if whole != name}
                if isinstance(each, ir.Del):
                    brief |= {name} if wholes.pop(name, None) else set()
                elif name in self.set_once and (whole := self._whole_of(each.value)):
                    wholes[name] = wholes.get(whole, whole)
        return brief

    def _whole_of(self, value: Any) -> str | None:
        if isinstance(value, ir.Var):
            return str(value.name)
        operation = getattr(value, "op", None) if isinstance(value, ir.Expr) else None
        if operation not in ("getattr", "getitem", "static_getitem", "exhaust_iter"):
            return None
        whole = self.typeof(value.value.name)
        if isinstance(whole, types.Array) and (signature := self.fndesc.calltypes.get(value)):
            shared = all_are(signature.args[1], (types.Integer, types.SliceType))
        else:
            shared = isinstance(whole, types.BaseTuple)
        return value.value.name if shared else None


@cache
def has_owner(kind: Any) -> bool:
    return bool(default_manager[kind].contains_nrt_meminfo())


def indices(index: Any) -> Any:
    return index if isinstance(index, types.BaseTuple) else [index]


def all_are(index: Any, kinds: Any) -> bool:
    return len(indices(index)) > 0 and all(isinstance(each, kinds) for each in indices(index))
