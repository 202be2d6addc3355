"""Shorter ways through numba's compiler, which together more than halve the time of a first run.

numba would optimise and assemble each helper alone, and again inside each function above it. Here a helper
stays LLVM code until an entry point links it in, and that is optimised once.
"""

import copy
import inspect
import pickle
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm
import numba
from filelock import FileLock
from numba.core import caching, compiler, cpu, registry, serialize
from numba.core.codegen import JITCodeLibrary
from numba.core.runtime import rtsys
from numba.extending import intrinsic

# For closures, comprehensions and array expressions, which kernels do without. They cost 5% even so.
_UNUSED_PASSES = ("inline_closure_likes", "nopython_rewrites")


class EntryLibrary(JITCodeLibrary):
    """An entry point with all that it calls."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        options = llvm.create_pipeline_tuning_options(speed_level=3)
        options.loop_vectorization, options.slp_vectorization = True, False
        options.loop_unrolling = False  # it doubles the code to assemble, for no gain that we could measure
        builder = llvm.create_pass_builder(self._codegen._tm, options)
        passes = builder.getModulePassManager()
        passes.add_refprune_pass()
        passes.run(self._final_module, builder)


class HelperLibrary(EntryLibrary):
    """One helper's code as it was written down. The entry point links in what it calls."""

    def finalize(self) -> None:
        self._finalized = True

    def with_callees(self) -> list[Any]:
        """Callers come first, since the linker takes only what is called already."""
        return [self, *(library for library in self._linking_libraries if library.name != "nrt")]


@cache
def _typing_context(_fastmath: Any) -> Any:
    """numba's own, but it types each kind of call once for each setting, which saves a fifth of the time."""
    usual = registry.cpu_target.typing_context
    remembered = cache(lambda function, types: usual.resolve_function_type(function, types, {}))

    def resolve(function: Any, types: Any, keywords: Any) -> Any:
        if keywords or any(isinstance(one, slice | tuple) for one in types):  # a constant index has no hash
            return usual.resolve_function_type(function, types, keywords)
        return remembered(function, tuple(types))

    context = copy.copy(usual)
    context.resolve_function_type, context.resolve_setitem = resolve, cache(usual.resolve_setitem)
    return context


class Pipeline(compiler.Compiler):
    """numba's compiler with the typing context and the libraries of this module."""

    def __init__(
        self, _: Any, target: Any, library: Any, types: Any, result: Any, flags: Any, local: Any
    ) -> None:
        if library is None:
            library = EntryLibrary(target.codegen(), "kernel")
            library.enable_object_caching()
        typing = _typing_context(frozenset(flags.fastmath.flags))
        super().__init__(typing, target, library, types, result, flags, local)

    def define_pipelines(self) -> list[Any]:
        (passes,) = super().define_pipelines()
        passes.passes = [entry for entry in passes.passes if entry[0].name() not in _UNUSED_PASSES]
        passes.finalize()
        return [passes]


class KernelFile(caching.NullCache):
    """An entry point on disk. numba's own cache depends on where the source is installed, and sets up the
    whole compiler before it loads anything, which takes 0.3 s in every process."""

    def __init__(self, stem: Path) -> None:
        self.stem = stem

    def _path(self, codegen: Any) -> Path:
        """Machines with different processors may share the folder."""
        return self.stem.with_suffix(f".{zlib.crc32(repr(codegen.magic_tuple()).encode()):08x}")

    def load_overload(self, _signature: Any, target: Any) -> Any:
        rtsys.initialize(target)
        try:
            parts = pickle.loads(zlib.decompress(self._path(target.codegen()).read_bytes()))
        except (OSError, zlib.error):  # the checksum tells a damaged file
            return None
        return compiler.CompileResult._rebuild(target, *parts)

    def save_overload(self, _signature: Any, result: Any) -> None:
        self._path(result.codegen).write_bytes(zlib.compress(serialize.dumps(result._reduce()), 0))


def entry_point(function: Callable[..., Any], signature: str, fastmath: set[str] | bool, folder: Path) -> Any:
    """`function` for Python to call, loaded from `folder` or else compiled and kept there."""
    compiled = numba.njit(
        function,
        nogil=True,
        error_model="numpy",
        no_cfunc_wrapper=True,
        pipeline_class=Pipeline,
        fastmath=fastmath,
    )
    compiled._cache = KernelFile(folder / function.__name__)
    with FileLock(folder / "lock"):  # so that no process reads half a file, or compiles it too
        compiled.compile(signature)
    compiled.disable_compile()
    return compiled


def helper(function: Callable[..., Any], fastmath: set[str] | bool, cold: bool, inline: bool) -> Any:
    """`function` for kernels to call, or to pass to each other."""

    def define(typing: Any, *types: Any) -> Any:
        flags, target = compiler.Flags(), registry.cpu_target.target_context
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
        flags.nrt, flags.noalias = not inline, inline
        flags.error_model, flags.fastmath = "numpy", cpu.FastMathOptions(fastmath)
        library = HelperLibrary(target.codegen(), function.__name__)
        result = compiler.compile_extra(typing, target, function, types, None, flags, {}, library, Pipeline)
        for attribute in ("noinline", "minsize", "optsize") if cold else ("alwaysinline",) * inline:
            library.get_function(result.fndesc.mangled_name).add_function_attribute(attribute)

        def call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            if (
                not context.enable_nrt
                and context.data_model_manager[signature.return_type].contains_nrt_meminfo()
            ):
                raise TypeError(f"An inline kernel would never free the array from {function.__name__}.")
            context.add_linking_libs(library.with_callees())
            return context.call_internal(builder, result.fndesc, signature, arguments)

        return result.signature, call

    own, first = inspect.signature(function), inspect.Parameter("typing", inspect.Parameter.POSITIONAL_ONLY)
    define.__signature__ = own.replace(parameters=[first, *own.parameters.values()])  # type: ignore[attr-defined]
    define.__name__ = f"{function.__module__}.{function.__name__}"  # symbols are named after it
    return intrinsic(define)
