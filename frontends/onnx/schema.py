"""The parts of onnx.proto that a reader needs.

Importing the onnx package takes longer than loading most models, so it is left to the rare paths that need more
than these messages. Its own messages have the same fields, and the reader takes either kind.
"""

from __future__ import annotations

from typing import Any, TypeAlias

from frontends.common.schema import Schema

Message: TypeAlias = Any

# The fields that the parser cuts out by hand.
GRAPH_FIELD, INITIALIZER_FIELD, FLOAT_DATA_FIELD, RAW_DATA_FIELD = 7, 5, 4, 9
EXTERNAL_LOCATION = 1

# By AttributeProto.type, the field that holds an attribute's value. Those with a plural name are lists.
ATTRIBUTE_FIELDS = {
    1: "f",
    2: "i",
    3: "s",
    4: "t",
    5: "g",
    11: "sparse_tensor",
    13: "tp",
    6: "floats",
    7: "ints",
    8: "strings",
    9: "tensors",
    10: "graphs",
    12: "sparse_tensors",
    14: "type_protos",
}

SCHEMA = Schema(
    "ngimport_onnx",
    {
        "ModelProto": "1 ir_version int64, 8 opset_import OperatorSetIdProto*, 2 producer_name string,"
        "3 producer_version string, 7 graph GraphProto, 25 functions FunctionProto*, 4 domain string,"
        "5 model_version int64, 6 doc_string string, 14 metadata_props Entry*",
        "OperatorSetIdProto": "1 domain string, 2 version int64",
        "FunctionProto": "1 name string, 4 input string*, 5 output string*, 11 attribute_proto AttributeProto*,"
        "7 node NodeProto*, 9 opset_import OperatorSetIdProto*, 10 domain string, 13 overload string",
        "GraphProto": "1 node NodeProto*, 5 initializer TensorProto*, 15 sparse_initializer SparseTensorProto*,"
        "11 input ValueInfoProto*, 12 output ValueInfoProto*, 13 value_info ValueInfoProto*, 2 name string,"
        "10 doc_string string",
        "NodeProto": "1 input string*, 2 output string*, 3 name string, 4 op_type string, 7 domain string,"
        "8 overload string, 5 attribute AttributeProto*",
        "AttributeProto": "1 name string, 21 ref_attr_name string, 20 type int32, 2 f float, 3 i int64, 4 s bytes,"
        "5 t TensorProto, 6 g GraphProto, 22 sparse_tensor SparseTensorProto, 14 tp TypeProto, 7 floats float*,"
        "8 ints int64*, 9 strings bytes*, 10 tensors TensorProto*, 11 graphs GraphProto*,"
        "23 sparse_tensors SparseTensorProto*, 15 type_protos TypeProto*",
        "TensorProto": "1 dims int64*, 2 data_type int32, 3 segment Unread, 4 float_data float*, 5 int32_data int32*,"
        "6 string_data bytes*, 7 int64_data int64*, 8 name string, 9 raw_data bytes, 13 external_data Entry*,"
        "14 data_location int32, 10 double_data double*, 11 uint64_data uint64*",
        "Entry": "1 key string, 2 value string",
        "SparseTensorProto": "1 values TensorProto, 2 indices TensorProto, 3 dims int64*",
        "ValueInfoProto": "1 name string, 2 type TypeProto",
        "TypeProto": "1 tensor_type TensorType in value, 4 sequence_type ContainerType in value,"
        "5 map_type MapType in value, 9 optional_type ContainerType in value, 8 sparse_tensor_type Unread in value,"
        "7 opaque_type Unread in value",
        "TensorType": "1 elem_type int32, 2 shape TensorShapeProto",
        "MapType": "2 value_type TypeProto",
        "ContainerType": "1 elem_type TypeProto",
        "TensorShapeProto": "1 dim Dimension*",
        "Dimension": "1 dim_value int64 in value, 2 dim_param string in value",
        "Unread": "",
    },
)
