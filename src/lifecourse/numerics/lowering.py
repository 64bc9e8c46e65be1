"""Numba's translation to LLVM, made terser where kernels spend most of their words.

Compile time goes with the length of that translation.
"""

from typing import Any

from llvmlite.ir import InsertValue, IRBuilder
from numba import types
from numba.core import cgutils, ir, typed_passes, untyped_passes
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import register_pass
from numba.core.imputils import impl_ret_borrowed
from numba.core.typed_passes import NativeLowering

from lifecourse.numerics.counting import SparingLower, all_are, has_owner, indices

COUNT, DATA, SHAPE, STRIDES = 2, 4, 5, 6  # places in an array's structure
SIZES = {"size": COUNT, "shape": SHAPE}
# Kernels have no array expressions, closures, literals, `raise`, `with` or threads; LLVM inlines.
UNUSED = (
    typed_passes.DumpParforDiagnostics,
    typed_passes.InlineOverloads,
    typed_passes.NopythonRewrites,
    typed_passes.NoPythonSupportedFeatureValidation,
    untyped_passes.FindLiterallyCalls,
    untyped_passes.InlineClosureLikes,
    untyped_passes.InlineInlinables,
    untyped_passes.LiteralPropagationSubPipelinePass,
    untyped_passes.LiteralUnroll,
    untyped_passes.MakeFunctionToJitFunction,
    untyped_passes.RewriteDynamicRaises,
    untyped_passes.WithLifting,
)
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


class _Lower(SparingLower):
    def pre_lower(self) -> None:
        super().pre_lower()
        self.builder.__class__ = _Builder
        # These need no place on the stack, even if other blocks read them.
        self._singly_assigned_vars |= {name for name in self.set_once if not self.is_counted(name)}
        self.loop_hints = self.module.add_metadata(
            [self.module.add_metadata(["llvm.loop.unroll.runtime.disable"])]
        )
        self.loop_hints.operands = self.loop_hints, *self.loop_hints.operands  # as LLVM asks

    def lower_block(self, block: Any) -> None:
        """Without preparing an error message for each instruction."""
        self.pre_block(block)
        for instruction in block.body:
            self.loc = instruction.loc
            self.lower_inst(instruction)
        self.post_block(block)

    def lower_inst(self, instruction: Any) -> None:
        super().lower_inst(instruction)
        if isinstance(instruction, ir.Jump | ir.Branch):  # unrolled loops would gain no speed
            self.builder.block.terminator.set_metadata("llvm.loop", self.loop_hints)

    def lower_expr(self, kind: Any, expression: Any) -> Any:
        """Arrays' sizes, and loops over ranges, which Numba would count out in advance."""
        operation, builder = expression.op, self.builder
        if operation not in ("getattr", "getiter", "iternext", *PAIR):
            return super().lower_expr(kind, expression)
        source, name = self.typeof(expression.value.name), expression.value.name
        if isinstance(source, types.Array) and operation == "getattr" and expression.attr in SIZES:
            return builder.extract_value(self.loadvar(name), SIZES[expression.attr])
        if operation in PAIR and not has_owner(source):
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
        if not self._is_plain(array, index) or len(indices(call.args[1])) < call.args[0].ndim:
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
            and all_are(self.typeof(index.name), types.Integer)
        )

    def _address(self, array: Any, index: Any) -> Any:
        builder, whole, kind = self.builder, self.loadvar(array.name), self.typeof(index.name)
        value, offset = self.loadvar(index.name), None
        for axis in range(self.typeof(array.name).ndim):
            length = builder.extract_value(whole, [SHAPE, axis])
            offset = offset and builder.mul(offset, length)
            if axis < len(indices(kind)):
                own = indices(kind)[axis]
                place = value if own is kind else builder.extract_value(value, axis)
                place = self.context.cast(builder, place, own, types.intp)
                if own.signed:
                    from_end = builder.icmp_signed("<", place, place.type(0))
                    place = builder.select(from_end, builder.add(length, place), place)
                offset = builder.add(offset, place) if offset else place
        return builder.gep(builder.extract_value(whole, DATA), [offset])


def call_tersely(context: Any, builder: Any, descriptor: Any, signature: Any, values: Any) -> Any:
    """Kernels catch nothing, so a callee writes its error where its caller would, and both stop."""
    if isinstance(signature.return_type, types.Optional):  # whose None is a status too
        return context.call_internal(builder, descriptor, signature, values)
    callee = context.declare_function(builder.module, descriptor)
    result, error = (
        cgutils.alloca_once(builder, callee.args[0].type.pointee),
        builder.function.args[1],
    )
    arguments = context.get_arg_packer(signature.args).as_arguments(builder, values)
    status = builder.call(callee, [result, error, *arguments])
    with cgutils.if_unlikely(builder, cgutils.is_not_null(builder, status)):
        builder.ret(status)
    return context.get_returned_value(builder, signature.return_type, builder.load(result))


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(NativeLowering):
    _name, lowering_class = "lifecourse_lowering", _Lower


class TerseCompiler(CompilerBase):
    def define_pipelines(self) -> list[Any]:
        pipeline = DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.passes = [
            (_Lowering if step is NativeLowering else step, about)
            for step, about in pipeline.passes
            if step not in UNUSED
        ]
        pipeline.finalize()
        return [pipeline]
