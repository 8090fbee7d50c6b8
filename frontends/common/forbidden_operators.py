"""Operators that would reach outside the model, or depend on what is. None has a translator: this explains why."""

from __future__ import annotations

import re

# Patterns for the names that any of the frameworks gives them. ONNX's have their domain in front.
_EFFECTS = {
    "runs code from outside the graph": r"""
        (Eager)?PyFunc(Stateless)? GeneratorDataset Python(DLPack)?(Gradient)? UserDefinedFunction
        (.*\.)?(Py|Python)Op(Grad)? .*\.EPContext""",
    "reads or writes files": r"""
        (Read|Write)File MatchingFiles(Dataset)? Save(Slices|Dataset)?(V2)? Restore(Slice|V2)? MergeV2Checkpoints
        ImmutableConst LoadAndRemapMatrix GenerateVocabRemapping PrintV2 Write\w*Summary DebugIdentity(V\d)?
        ReaderRead(UpTo)?(V2)? (TextLine|TFRecord|FixedLengthRecord|WholeFile|LMDB|CSV|Sql|Load)(Reader|Dataset)(V2)?
        Load Checkpoint CreateDB DBExists TensorProtosDBInput (Image|Video)Input (Create)?TextFileReader(Read)?""",
    "uses the network": r"(Try)?Rpc Rpc(Call|Client|Server) DataServiceDataset(V\d)? RedisStoreHandlerCreate",
}


def refusal(op: str) -> str:
    """Why the operator will never run, or an empty string."""
    if op.startswith("com.microsoft.nchwc."):
        return (
            "The nchwc operators hold weights in blocks whose size depends on the processor that optimised the model, "
            "and is not in the file. Use the original model, or optimise it again at the level ORT_ENABLE_EXTENDED."
        )
    effect = next((effect for effect, names in _EFFECTS.items() if re.fullmatch("|".join(names.split()), op)), None)
    return f"{op} {effect}, which ngimport never lets a model do." if effect else ""
