"""Checking parsed JSON against the types of `schema`."""

from functools import cache
from types import UnionType
from typing import (
    Any,
    Literal,
    TypeAliasType,
    Union,
    cast,
    get_args,
    get_origin,
    get_type_hints,
    is_typeddict,
)

import numpy as np

from cardioprob.results.saving.schema import Array, Content


class SchemaError(ValueError):
    """A value that the schema does not allow."""


def check_content(content: object) -> Content:
    """`content` itself, if it has exactly the schema's keys and types."""
    _check_value(content, Content, "content")
    return cast(Content, content)


def decode_array(values: Array, *shape: int | None) -> np.ndarray:
    """A float array of this shape, where None stands for any length."""
    array = np.array(values, dtype=float)
    if array.ndim != len(shape) or any(
        expected not in (None, actual) for expected, actual in zip(shape, array.shape, strict=True)
    ):
        raise SchemaError(f"an array has shape {array.shape}; expected {shape}")
    return array


_get_field_types = cache(get_type_hints)


def _check_value(value: object, annotation: Any, path: str) -> None:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if isinstance(annotation, TypeAliasType):
        _check_value(value, annotation.__value__, path)
    elif is_typeddict(annotation):
        _check_record(value, annotation, path)
    elif origin in (Union, UnionType):
        _check_union(value, arguments, path)
    elif origin is Literal:
        if value not in arguments:
            raise SchemaError(f"{path} must be one of {list(arguments)}")
    elif origin is list:
        for index, element in enumerate(_require_type(value, list, path)):
            _check_value(element, arguments[0], f"{path}[{index}]")
    elif origin is dict:
        for key, element in _require_type(value, dict, path).items():
            _check_value(element, arguments[1], f"{path}.{key}")
    elif not (annotation is float and isinstance(value, int)):
        _require_type(value, annotation, path)


def _require_type[T](value: object, expected: type[T], path: str) -> T:
    if not isinstance(value, expected):
        raise SchemaError(f"{path} must have type {expected.__name__}; got {type(value).__name__}")
    return value


def _check_record(value: object, record_type: Any, path: str) -> None:
    record, field_types = _require_type(value, dict, path), _get_field_types(record_type)
    if missing := record_type.__required_keys__ - record.keys():
        raise SchemaError(f"{path} lacks the keys {sorted(missing)}")
    if unknown := record.keys() - field_types.keys():
        raise SchemaError(f"{path} has the unknown keys {sorted(unknown)}")
    for key, element in record.items():
        _check_value(element, field_types[key], f"{path}.{key}")


def _check_union(value: object, alternatives: tuple[object, ...], path: str) -> None:
    errors = []
    for alternative in alternatives:
        try:
            return _check_value(value, alternative, path)
        except SchemaError as error:
            errors.append(error)
    raise errors[0]
