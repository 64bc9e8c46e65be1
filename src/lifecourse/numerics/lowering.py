"""Numba's translation to LLVM, made terser where kernels spend most of their words.

Compile time goes with the length of that translation.
"""

from collections import Counter, defaultdict
from typing import Any

from llvmlite.ir import InsertValue, IRBuilder
from numba import types
from numba.core import cgutils, ir
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import register_pass
from numba.core.imputils import impl_ret_borrowed
from numba.core.lowering import Lower
from numba.core.typed_passes import NativeLowering, NopythonRewrites
from numba.core.untyped_passes import InlineClosureLikes

COUNT, DATA, SHAPE, STRIDES = 2, 4, 5, 6  # places in an array's structure
SIZES = {"size": COUNT, "shape": SHAPE}
PAIR = "pair_first", "pair_second"  # a loop's next value, and whether there is one


class _Builder(IRBuilder):
    def extract_value(self, whole: Any, places: Any, name: str = "") -> Any:
        """A part that was just put into a structure need not be taken out."""
        while isinstance(whole, InsertValue) and isinstance(places, int):
            if whole.indices[0] != places:
                whole = whole.aggregate
            elif len(whole.indices) == 1:
                return whole.value
            else:
                break
        return super().extract_value(whole, places, name)


class _Lower(Lower):
    def pre_lower(self) -> None:
        super().pre_lower()
        self.builder.__class__ = _Builder
        self.uncounted = self._parts_of_arguments() | self._brief_parts()
        self.loop_hints = self.module.add_metadata(
            [self.module.add_metadata(["llvm.loop.unroll.runtime.disable"])]
        )
        self.loop_hints.operands = self.loop_hints, *self.loop_hints.operands  # as LLVM asks

    def lower_inst(self, instruction: Any) -> None:
        """References are not counted where something else keeps the array alive."""
        name = instruction.target.name if isinstance(instruction, ir.Assign) else None
        self.context.enable_nrt = name not in self.uncounted
        super().lower_inst(instruction)
        self.context.enable_nrt = True
        if isinstance(instruction, ir.Jump | ir.Branch):  # unrolled loops would gain no speed
            self.builder.block.terminator.set_metadata("llvm.loop", self.loop_hints)

    def delvar(self, name: str) -> None:
        if name not in self.uncounted and self._has_owner(self.typeof(name)):
            super().delvar(name)

    def incref(self, kind: Any, value: Any) -> None:
        if self._has_owner(kind):
            super().incref(kind, value)

    def decref(self, kind: Any, value: Any) -> None:
        if self._has_owner(kind):
            super().decref(kind, value)

    def _has_owner(self, kind: Any) -> bool:
        return bool(self.context.data_model_manager[kind].contains_nrt_meminfo())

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
        blocks, brief = self.blocks.values(), set()
        counts = Counter(each.target.name for b in blocks for each in b.find_insts(ir.Assign))
        for block in blocks:
            wholes: dict[str, str] = {}
            for each in block.find_insts((ir.Assign, ir.Del)):
                name = each.value if isinstance(each, ir.Del) else each.target.name
                wholes = {part: whole for part, whole in wholes.items() if whole != name}
                if isinstance(each, ir.Del):
                    brief |= {name} if wholes.pop(name, None) else set()
                elif counts[name] == 1 and (whole := self._whole_of(each.value)):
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
            shared = _all_are(signature.args[1], (types.Integer, types.SliceType))
        else:
            shared = isinstance(whole, types.BaseTuple)
        return value.value.name if shared else None

    def lower_expr(self, kind: Any, expression: Any) -> Any:
        """Arrays' sizes, and loops over ranges, which Numba would count out in advance."""
        operation, builder = expression.op, self.builder
        if operation not in ("getattr", "getiter", "iternext", *PAIR):
            return super().lower_expr(kind, expression)
        source, name = self.typeof(expression.value.name), expression.value.name
        if isinstance(source, types.Array) and operation == "getattr" and expression.attr in SIZES:
            return builder.extract_value(self.loadvar(name), SIZES[expression.attr])
        if operation in PAIR and not self._has_owner(source):
            return builder.extract_value(self.loadvar(name), PAIR.index(operation))
        if (operation, source) == ("getiter", types.range_state64_type):
            start, stop, step = cgutils.unpack_tuple(builder, self.loadvar(name), 3)
            with cgutils.if_unlikely(builder, cgutils.is_null(builder, step)):
                self.return_exception(ValueError, ("A range's step must not be zero.",))
            parts: tuple[Any, ...] = cgutils.alloca_once_value(builder, start), stop, step
        elif (operation, source) == ("iternext", types.range_iter64_type):
            counter, stop, step = cgutils.unpack_tuple(builder, self.loadvar(name), 3)
            value = builder.load(counter)
            builder.store(builder.add(value, step, flags=["nsw"]), counter)
            under, over = (builder.icmp_signed(side, value, stop) for side in "<>")
            parts = value, builder.select(builder.icmp_signed(">", step, step.type(0)), under, over)
        else:
            return super().lower_expr(kind, expression)
        return cgutils.make_anonymous_struct(builder, parts, self.context.get_value_type(kind))

    def lower_getitem(self, kind: Any, expression: Any, array: Any, index: Any, call: Any) -> Any:
        if not self._is_plain(array, index):
            return super().lower_getitem(kind, expression, array, index, call)
        builder, whole, result = self.builder, self.loadvar(array.name), call.return_type
        address = self._address(array, index)
        if not isinstance(result, types.Array):
            return self.context.cast(builder, builder.load(address), result, kind)
        part, count = self.context.get_constant_undef(result), None
        for place in range(DATA):
            part = builder.insert_value(part, builder.extract_value(whole, place), place)
        for axis in range(result.ndim):
            for place in (STRIDES, SHAPE):
                length = builder.extract_value(
                    whole, [place, axis + call.args[0].ndim - result.ndim]
                )
                part = builder.insert_value(part, length, [place, axis])
            count = builder.mul(count, length) if count else length
        part = builder.insert_value(builder.insert_value(part, count, COUNT), address, DATA)
        part = impl_ret_borrowed(self.context, builder, result, part)
        return self.context.cast(builder, part, result, kind)

    def lower_setitem(self, array: Any, index: Any, value: Any, call: Any) -> Any:
        if not self._is_plain(array, index) or len(_each(call.args[1])) < call.args[0].ndim:
            return super().lower_setitem(array, index, value, call)
        return self.builder.store(
            self._cast_var(value, call.args[0].dtype), self._address(array, index)
        )

    def _is_plain(self, array: Any, index: Any) -> bool:
        """Whether these are integers' places in a C-ordered array of numbers."""
        kind = self.typeof(array.name)
        return (
            isinstance(kind, types.Array)
            and (kind.layout, kind.aligned, self.context.enable_boundscheck) == ("C", True, False)
            and isinstance(kind.dtype, types.Number)
            and _all_are(self.typeof(index.name), types.Integer)
        )

    def _address(self, array: Any, index: Any) -> Any:
        builder, whole, kind = self.builder, self.loadvar(array.name), self.typeof(index.name)
        value, offset = self.loadvar(index.name), None
        for axis in range(self.typeof(array.name).ndim):
            length = builder.extract_value(whole, [SHAPE, axis])
            offset = offset and builder.mul(offset, length)
            if axis < len(_each(kind)):
                own = _each(kind)[axis]
                place = value if own is kind else builder.extract_value(value, axis)
                place = self.context.cast(builder, place, own, types.intp)
                if own.signed:
                    from_end = builder.icmp_signed("<", place, place.type(0))
                    place = builder.select(from_end, builder.add(length, place), place)
                offset = builder.add(offset, place) if offset else place
        return builder.gep(builder.extract_value(whole, DATA), [offset])


def _each(index: Any) -> Any:
    return index if isinstance(index, types.BaseTuple) else [index]


def _all_are(index: Any, kinds: Any) -> bool:
    return len(_each(index)) > 0 and all(isinstance(each, kinds) for each in _each(index))


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(NativeLowering):
    _name, lowering_class = "lifecourse_lowering", _Lower


class TerseCompiler(CompilerBase):
    def define_pipelines(self) -> list[Any]:
        """Numba's own, less its passes for array expressions and closures, which kernels avoid."""
        pipeline = DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.passes = [
            (_Lowering if step is NativeLowering else step, about)
            for step, about in pipeline.passes
            if step not in (NopythonRewrites, InlineClosureLikes)
        ]
        pipeline.finalize()
        return [pipeline]
