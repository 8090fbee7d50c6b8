"""TensorFlow's translators. A parameter's default is TensorFlow's, since files may leave defaults out."""

from __future__ import annotations

from frontends.common.translators import Registry

# These repeat the number or the dtypes of a node's operands.
_OPERAND_ATTRIBUTES = (
    "N T U TI SrcT Index Ta Tb Taxis Tblock_shape Tcrops Tdim Tidx Tin Tindex Tindices Tk Tkey Tlabels Tlen Tmultiples "
    "Tnumsegments Tpaddings Tparams Tperm Tsegmentids Tshape Tshift Tval"
)

REGISTRY = Registry(ignored=frozenset(_OPERAND_ATTRIBUTES.split()).__contains__)
translator = REGISTRY.translator
