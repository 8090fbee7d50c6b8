"""Which of onnxruntime's options are honoured, which only tune it, and which must be refused."""

from __future__ import annotations

import warnings
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

from ngcore.support.errors import Error, Unsupported, listing

CPU = "CPUExecutionProvider"
# Every build of onnxruntime offers it, and it runs nothing of an ordinary model.
_AZURE = "AzureExecutionProvider"
# Each promises a file.
_REFUSED_ATTRIBUTES = {
    "optimized_model_filepath": "`ngimport.convert` writes an ONNX file.",
    "enable_profiling": "`ngimport.bench` times each step.",
}
# These change the numbers, or where the weights come from. The value is what onnxruntime assumes without them.
_REFUSED_ENTRIES = {
    "mlas.enable_gemm_fastmath_arm64_bfloat16": "0",
    "optimization.enable_cast_chain_elimination": "0",
    "optimization.enable_gelu_approximation": "0",
    "session.disable_cpu_ep_fallback": "0",
    "session.enable_quant_qdq_cleanup": "0",
    "session.model_external_initializers_file_folder_path": "",
    "session.qdq_matmulnbits_accuracy_level": "4",
    "session.set_denormal_as_zero": "0",
}


def threads_of(options: Any) -> int | None:
    """None for the default. Nodes run one after another, so `inter_op_num_threads` has nothing to set."""
    if options is None:
        return None
    if not hasattr(options, "intra_op_num_threads"):
        raise Error(f"sess_options must be onnxruntime's SessionOptions, not {type(options).__name__}")
    return int(options.intra_op_num_threads) if options.intra_op_num_threads > 0 else None


def require_honoured(options: Any) -> None:
    for name, hint in _REFUSED_ATTRIBUTES.items():
        if getattr(options, name, None):
            raise Unsupported(f"the session option {name!r} is not supported", hint)
    for key, usual in _REFUSED_ENTRIES.items() if hasattr(options, "get_session_config_entry") else ():
        with suppress(RuntimeError):  # which is how onnxruntime says that it is not set
            if (value := options.get_session_config_entry(key)) != usual:
                raise Unsupported(f"the session option {key!r} is {value!r}, which is not supported", "Leave it unset.")


def require_own_weights(options: Any, weights: Collection[str]) -> None:
    """`add_initializer` and its relatives replace weights, and `SessionOptions` has no way to read them back.

    So onnxruntime, which made these options, opens a model of nothing but empty weights with the same names.
    """
    if not weights or not any(kind.__module__.startswith("onnxruntime.") for kind in type(options).__mro__):
        return
    from onnx import TensorProto, helper

    # Not the package's own attribute, which the program may have replaced with ngimport's class.
    from onnxruntime.capi.onnxruntime_inference_collection import InferenceSession

    empty = [helper.make_tensor(name, TensorProto.FLOAT, [0], []) for name in weights]
    outputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in weights]
    graph = helper.make_graph([], "weights", [], outputs, empty)
    probe = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)]).SerializeToString()
    hint = "`add_initializer` and `add_external_initializers` are not supported. Save the weights in the model."
    try:
        found = InferenceSession(probe, options, [CPU], enable_fallback=False).run(None, {})
    except Exception as error:  # onnxruntime's errors have no other base in common
        raise Unsupported(f"the session options cannot be honoured: {error!s:.300}", hint) from None
    if replaced := [name for name, array in zip(weights, found, strict=True) if array.size]:
        raise Unsupported(f"the session options replace the weights {listing(replaced)}", hint)


def check_providers(providers: Sequence[Any] | None, provider_options: Sequence[Any] | None) -> None:
    """As onnxruntime's build for the CPU does, warn of the others and go on. The CPU's options only tune memory."""
    names = [each[0] if isinstance(each, tuple) and each else each for each in providers or ()]
    if isinstance(providers, str) or not all(isinstance(name, str) for name in names):
        raise Error(f"providers must be a list of names or of (name, options) pairs, not {providers!r:.200}")
    if provider_options and len(provider_options) != len(names):
        raise Error(f"there are {len(names)} providers and {len(provider_options)} provider_options")
    if absent := [name for name in names if name not in (CPU, _AZURE)]:
        warnings.warn(f"ngimport runs on the CPU, and not on {listing(absent)}", stacklevel=3)
