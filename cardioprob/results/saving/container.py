"""The file around a saved result's content: strict JSON with a version and a checksum."""

import hashlib
import json
import math
import os
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from cardioprob.data.files.atomic import SAVED_RESULT, open_atomically
from cardioprob.data.files.paths import local_path
from cardioprob.errors import DataError
from cardioprob.results.saving.schema import VERSION, Content
from cardioprob.version import __version__

_FORMAT = "cardioprob result"
_MAX_BYTES = 2**31
_FLOAT_TAG = "$float"
_NON_FINITE_NAMES = ("NaN", "Infinity", "-Infinity")


def write_file(path: str | os.PathLike[str], content: Content) -> None:
    """Write `content` atomically."""
    encoded = _encode_strictly(content)
    document = {
        "format": _FORMAT,
        "version": VERSION,
        "written_by": __version__,
        "sha256": compute_checksum(json.dumps(encoded)),
        "content": encoded,
    }
    text = json.dumps(document, allow_nan=False) + "\n"
    if len(text) > _MAX_BYTES:
        raise DataError(f"Cannot write {path}: a saved result is limited to 2 GB. Use fewer draws.")
    with open_atomically(path, SAVED_RESULT) as stream:
        stream.write(text)


def read_file(path: str | os.PathLike[str]) -> tuple[int, Any]:
    """The version and the parsed content of a file whose checksum matches."""
    document = _parse_document(path)
    version, text = document.get("version"), json.dumps(document.get("content"))
    if isinstance(version, int) and version > VERSION:
        raise DataError(
            f"{path} has format {version}, and this release reads up to {VERSION}. Upgrade "
            "cardioprob."
        )
    if version not in range(1, VERSION + 1) or document.get("sha256") != compute_checksum(text):
        raise DataError(f"{path} is damaged or was edited: its checksum does not match.")
    return document["version"], json.loads(text, object_hook=_decode_float)


def compute_checksum(content_text: str) -> str:
    """The digest of the content as `json.dumps` writes it."""
    return hashlib.sha256(content_text.encode()).hexdigest()


def _parse_document(path: str | os.PathLike[str]) -> dict[str, Any]:
    try:
        source = local_path(path)
        if source.stat().st_size > _MAX_BYTES:
            raise DataError(f"{path} is larger than the limit of 2 GB for a saved result.")
        document = json.loads(source.read_bytes())
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}.") from error
    except DataError:
        raise
    except (ValueError, RecursionError) as error:
        raise DataError(f"{path} is damaged, or is no saved cardioprob result.") from error
    if not isinstance(document, dict) or document.get("format") != _FORMAT:
        raise DataError(f"{path} is no saved cardioprob result.")
    return document


def _encode_strictly(value: object) -> object:
    """Plain lists and dicts, with a tagged object for each number that strict JSON lacks."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, Mapping):
        return {str(key): _encode_strictly(element) for key, element in value.items()}
    if isinstance(value, list | tuple):
        if all(type(element) is float and math.isfinite(element) for element in value):
            return value
        return [_encode_strictly(element) for element in value]
    if isinstance(value, Real):
        number = float(value)
        return number if math.isfinite(number) else {_FLOAT_TAG: json.dumps(number)}
    raise DataError(f"Cannot save {value!r}: JSON has no {type(value).__name__}.")


def _decode_float(record: dict[str, object]) -> object:
    if len(record) == 1 and (name := record.get(_FLOAT_TAG)) in _NON_FINITE_NAMES:
        return float(str(name))
    return record
