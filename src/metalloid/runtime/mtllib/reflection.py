"""A kernel's parameters in the file's own words, which stay the same whatever becomes of `ir.signature`."""

from typing import Any

from metalloid.dispatch.layout import SCALAR_DTYPES, dtype_of
from metalloid.ir.signature import DataType, Field, FunctionConstant, Parameter, Place, Signature
from metalloid.runtime.mtllib.container import count, expect
from metalloid.runtime.parameters import BOUND_ROLES

Json = dict[str, Any]

_KINDS = ("void", "scalar", "vector", "matrix", "array", "struct", "pointer")
_CONSTANT_TYPES = {scalar + width for scalar in SCALAR_DTYPES for width in ("", "2", "3", "4")}


def write_constant(constant: FunctionConstant) -> Json:
    return {"name": constant.name, "index": constant.index, "type": constant.type}


def read_constant(record: Json) -> FunctionConstant:
    if record["type"] not in _CONSTANT_TYPES:
        raise ValueError(f"a function constant has the type {record['type']!r:.40}")
    return FunctionConstant(expect(record["name"], str), count(record["index"]), record["type"])


def write_signature(signature: Signature) -> Json:
    bound = (parameter for parameter in signature.parameters if parameter.role in BOUND_ROLES)
    return {"place": _write_place(signature.place), "parameters": list(map(_write_parameter, bound))}


def read_signature(name: str, record: Json) -> Signature:
    """It has only what a host binds."""
    return Signature(name, "", tuple(map(_read_parameter, record["parameters"])), _read_place(record["place"]))


def _write_place(place: Place) -> Json:
    return {"file": place.file, "line": place.line, "column": place.column}


def _read_place(record: Json) -> Place:
    return Place(expect(record["file"], str), count(record["line"]), count(record["column"]))


def _write_parameter(parameter: Parameter) -> Json:
    return {
        "name": parameter.name,
        "role": parameter.role,
        "index": parameter.index,
        "type": parameter.type,
        "address_space": parameter.address_space,
        "reference": parameter.is_reference,
        "const": parameter.is_const,
        "enabled": parameter.enabled,
        "place": _write_place(parameter.place),
        "layout": _write_type(parameter.data),
    }


def _read_parameter(record: Json) -> Parameter:
    data = _read_type(record["layout"])
    dtype_of(data)  # It refuses a layout that makes no sense.
    return Parameter(
        name=expect(record["name"], str),
        role=expect(record["role"], str),
        index=count(record["index"]),
        type=expect(record["type"], str),
        data=data,
        place=_read_place(record["place"]),
        address_space=expect(record["address_space"], str),
        is_reference=expect(record["reference"], bool),
        is_const=expect(record["const"], bool),
        enabled=expect(record["enabled"], bool),
    )


def _write_type(data: DataType) -> Json:
    record: Json = {"name": data.name, "kind": data.kind, "size": data.size, "alignment": data.alignment}
    if data.scalar:
        record["scalar"] = data.scalar
    if data.element is not None:
        record |= {"element": _write_type(data.element), "count": data.count}
    if data.fields:
        record["fields"] = list(map(_write_field, data.fields))
    return record


def _write_field(field: Field) -> Json:
    record = {"name": field.name, "offset": field.offset, "layout": _write_type(field.type)}
    return record if field.id is None else record | {"id": field.id}


def _read_type(record: Json) -> DataType:
    if record["kind"] not in _KINDS:
        raise ValueError(f"a type is of the kind {record['kind']!r:.40}")
    return DataType(
        name=expect(record["name"], str),
        kind=record["kind"],
        size=count(record["size"]),
        alignment=count(record["alignment"]),
        scalar=expect(record.get("scalar", ""), str),
        element=_read_type(record["element"]) if "element" in record else None,
        count=count(record.get("count", 0)),
        fields=tuple(map(_read_field, record.get("fields", ()))),
    )


def _read_field(record: Json) -> Field:
    number = count(record["id"]) if "id" in record else None
    return Field(expect(record["name"], str), count(record["offset"]), _read_type(record["layout"]), number)
