"""Links host functions whose types are given once, for the two that every message passes through.

wasmtime's own `add_func` asks the engine for the function's type on each call, which takes longer
than passing a small message. This uses its private bindings, so its major version is pinned.
"""

import ctypes
from collections.abc import Callable
from typing import Any

from wasmtime import WasmtimeError, component
from wasmtime import _ffi as ffi
from wasmtime.component._enter import catch_exceptions

_NO_FINALIZER = ctypes.CFUNCTYPE(None, ctypes.c_void_p)()
_callbacks: list[object] = []  # The engine holds only their addresses.


def add_function(
    instance: component.LinkerInstance,
    name: str,
    function: Callable[[Any], Any],
    parameter: component.ValType,
    result: component.ValType | None = None,
) -> None:
    """Link a function of one parameter. The types must be those of `wasm/world.wit`."""

    def call(
        _data: Any, context: Any, _type: Any, values: Any, _given: int, results: Any, _wanted: int
    ) -> Any:
        def run(store: Any) -> None:
            value = function(parameter.convert_from_c(values[0]))
            if result is not None:
                result.convert_to_c(store, value, results)

        return catch_exceptions(context, run)

    _callbacks.append(callback := ffi.wasmtime_component_func_callback_t(call))
    text = name.encode()
    if error := ffi.wasmtime_component_linker_instance_add_func(
        instance.ptr(), ctypes.create_string_buffer(text), len(text), callback, None, _NO_FINALIZER
    ):
        raise WasmtimeError._from_ptr(error)
