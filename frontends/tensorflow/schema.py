"""The parts of TensorFlow's protobuf messages that bear on a model's results."""

from __future__ import annotations

from frontends.common.schema import Schema

_TYPE_NAMES = (
    "INVALID FLOAT DOUBLE INT32 UINT8 INT16 INT8 STRING COMPLEX64 INT64 BOOL QINT8 QUINT8 QINT32 BFLOAT16 QINT16 "
    "QUINT16 UINT16 COMPLEX128 HALF RESOURCE VARIANT UINT32 UINT64 FLOAT8_E5M2 FLOAT8_E4M3FN FLOAT8_E4M3FNUZ "
    "FLOAT8_E4M3B11FNUZ FLOAT8_E5M2FNUZ INT4 UINT4 INT2 UINT2 FLOAT4_E2M1FN"
)
# A reference to a variable has its contents' type number plus this.
REFERENCE_OFFSET = 100
TYPE_NAMES = {number: f"DT_{name}" for number, name in enumerate(_TYPE_NAMES.split())}

_GRAPHS = {
    "GraphDef": "1 node NodeDef*, 2 library FunctionDefLibrary, 4 versions VersionDef",
    "VersionDef": "1 producer int32",
    "NodeDef": "1 name string, 2 op string, 3 input string*, 5 attr map<string>AttrValue",
    "AttrValue": """
        1 list ListValue in value, 2 s bytes in value, 3 i int64 in value, 4 f float in value, 5 b bool in value,
        6 type DataType in value, 7 shape TensorShapeProto in value, 8 tensor TensorProto in value,
        9 placeholder string in value, 10 func NameAttrList in value""",
    "ListValue": """
        2 s bytes*, 3 i int64*, 4 f float*, 5 b bool*, 6 type DataType*, 7 shape TensorShapeProto*,
        8 tensor TensorProto*, 9 func NameAttrList*""",
    "NameAttrList": "1 name string, 2 attr map<string>AttrValue",
    "TensorShapeProto": "2 dim Dim*, 3 unknown_rank bool",
    "Dim": "1 size int64",
    "TensorProto": """
        1 dtype DataType, 2 tensor_shape TensorShapeProto, 4 tensor_content bytes, 5 float_val float*,
        6 double_val double*, 7 int_val int32*, 8 string_val bytes*, 9 scomplex_val float*, 10 int64_val int64*,
        11 bool_val bool*, 12 dcomplex_val double*, 13 half_val int32*, 16 uint32_val uint32*,
        17 uint64_val uint64*""",
    "FunctionDefLibrary": """
        1 function FunctionDef*, 2 gradient GradientDef*, 3 registered_gradients RegisteredGradient*""",
    "GradientDef": "1 function_name string, 2 gradient_func string",
    "RegisteredGradient": "1 gradient_func string, 2 registered_op_type string",
    "FunctionDef": "1 signature OpDef, 3 node_def NodeDef*, 4 ret map<string>string",
    "OpDef": "1 name string, 2 input_arg ArgDef*, 3 output_arg ArgDef*",
    "ArgDef": "1 name string",
}

_SAVED_MODELS = {
    "SavedModel": "1 saved_model_schema_version int64, 2 meta_graphs MetaGraphDef*",
    "MetaGraphDef": """
        1 meta_info_def MetaInfoDef, 2 graph_def GraphDef, 3 saver_def SaverDef,
        4 collection_def map<string>CollectionDef, 5 signature_def map<string>SignatureDef,
        6 asset_file_def AssetFileDef*, 7 object_graph_def SavedObjectGraph""",
    "MetaInfoDef": "4 tags string*, 5 tensorflow_version string",
    "SaverDef": "3 restore_op_name string",
    "CollectionDef": "1 node_list NodeList, 5 any_list AnyList",
    "AnyList": "1 value Any*",
    "Any": "2 value bytes",
    "AssetFileDef": "1 tensor_info TensorInfo, 2 filename string",
    "NodeList": "1 value string*",
    "SignatureDef": """
        1 inputs map<string>TensorInfo, 2 outputs map<string>TensorInfo, 4 defaults map<string>TensorProto""",
    "TensorInfo": """
        1 name string, 2 dtype DataType, 3 tensor_shape TensorShapeProto, 4 coo_sparse CooSparse,
        5 composite_tensor CompositeTensor""",
    "CooSparse": "1 values_tensor_name string, 2 indices_tensor_name string, 3 dense_shape_tensor_name string",
    "CompositeTensor": "2 components TensorInfo*",
    "SavedObjectGraph": "1 nodes SavedObject*, 2 concrete_functions map<string>SavedConcreteFunction",
    "SavedObject": "12 captured_tensor CapturedTensor",
    "CapturedTensor": "1 name string, 2 concrete_function string",
    "SavedConcreteFunction": "2 bound_inputs int32*, 4 output_signature StructuredValue",
    "StructuredValue": "1 none_value NoneValue, 51 list_value StructuredValues, 52 tuple_value StructuredValues",
    "StructuredValues": "1 values StructuredValue*",
    "NoneValue": "",
}

_CHECKPOINTS = {
    "BundleHeaderProto": "1 num_shards int32, 2 endianness int32",
    "BundleEntryProto": """
        1 dtype DataType, 2 shape TensorShapeProto, 3 shard_id int32, 4 offset int64, 5 size int64,
        6 crc32c fixed32, 7 slices TensorSliceProto*""",
    "TensorSliceProto": "1 extent Extent*",
    "Extent": "1 start int64, 2 length int64",
    "SavedTensorSlices": "1 meta SavedTensorSliceMeta, 2 data SavedSlice",
    "SavedTensorSliceMeta": "1 tensor SavedSliceMeta*",
    "SavedSliceMeta": "1 name string, 2 shape TensorShapeProto, 3 type DataType",
    "SavedSlice": "1 name string, 2 slice TensorSliceProto, 3 data TensorProto",
}

SCHEMA = Schema(
    "tensorflow",
    _GRAPHS | _SAVED_MODELS | _CHECKPOINTS,
    {
        "DataType": {name: number for number, name in TYPE_NAMES.items()}
        | {f"{name}_REF": number + REFERENCE_OFFSET for number, name in TYPE_NAMES.items() if number}
    },
    strict_text=True,
)
