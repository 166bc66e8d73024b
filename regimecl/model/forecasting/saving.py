"""A saved model: JSON for structure, safetensors for arrays, and a checksum. Nothing in it is executable."""

import hashlib
import json
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, get_args, get_origin

import numpy as np
import safetensors.numpy
import torch

from regimecl.errors import DataError
from regimecl.io.atomic import PathLike
from regimecl.io.folders import FolderKind
from regimecl.model.forecasting.migrations import migrated_model

FORMAT_VERSION = 3
MANIFEST = "model.json"
ARRAYS = "arrays.safetensors"
MODEL = FolderKind(MANIFEST, FORMAT_VERSION)


def write_model(folder: PathLike, state: Any, kind: FolderKind = MODEL, about: dict[str, Any] | None = None) -> None:
    """Save nested dataclasses, dictionaries and lists of arrays, days and JSON values. Only a `kind` is replaced."""
    arrays: dict[str, np.ndarray] = {}
    outline = _outline(state, arrays)
    packed = safetensors.numpy.save(arrays)
    with kind.replacing(folder) as draft:
        (draft / ARRAYS).write_bytes(packed)
        kind.write_manifest(draft, (about or {}) | {"sha256": _checksum(outline, packed), "state": outline})


def read_model(folder: PathLike, kind: FolderKind = MODEL) -> dict[str, Any]:
    manifest = kind.read_manifest(folder)
    damaged = f"the {Path(kind.manifest).stem} in {folder} is damaged"
    try:
        packed = (Path(folder) / ARRAYS).read_bytes()
    except OSError as error:
        raise DataError(f"{damaged}: {ARRAYS}: {error.strerror}; restore it from a copy") from None
    if _checksum(manifest.get("state"), packed) != manifest.get("sha256"):
        raise DataError(f"{damaged}: it does not match its checksum; restore it from a copy")
    saved = _filled(manifest["state"], safetensors.numpy.load(packed))
    return migrated_model(saved) if manifest["format_version"] < kind.newest else saved


def rebuilt(kind: Any, plain: Any) -> Any:
    """What `read_model` gave for a value of a `kind`, such as a dataclass or a list of them, as that kind again."""
    if is_dataclass(kind) and isinstance(plain, dict):
        hints = {each.name: each.type for each in fields(kind)}
        return kind(**{name: rebuilt(hints[name], value) for name, value in plain.items()})  # type: ignore[operator]
    if (container := get_origin(kind)) in (list, tuple, frozenset):
        return container(rebuilt(get_args(kind)[0], each) for each in plain)
    return plain


def _checksum(outline: Any, packed: bytes) -> str:
    return hashlib.sha256(json.dumps(outline).encode() + packed).hexdigest()


def _outline(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    """`value` as JSON. A mapping is tagged like the rest, so that no user's key can pass for a tag."""
    if is_dataclass(value):
        value = {each.name: getattr(value, each.name) for each in fields(value) if each.init}
    if isinstance(value, dict):
        return {"map": {key: _outline(each, arrays) for key, each in value.items()}}
    if isinstance(value, list | tuple | frozenset):
        return [_outline(each, arrays) for each in (sorted(value) if isinstance(value, frozenset) else value)]
    if isinstance(value, np.datetime64):
        return {"day": str(value)}
    if isinstance(value, np.ndarray) and value.dtype.kind == "M":
        return {"days": _outline(value.astype(int), arrays)}
    if isinstance(value, torch.Tensor | np.ndarray):
        arrays[key := str(len(arrays))] = np.ascontiguousarray(value)
        return {"array" if isinstance(value, np.ndarray) else "tensor": key}
    return value


def _filled(outline: Any, arrays: dict[str, np.ndarray]) -> Any:
    match outline:
        case {"map": entries}:
            return {key: _filled(each, arrays) for key, each in entries.items()}
        case {"day": day}:
            return np.datetime64(day)
        case {"days": days}:
            return _filled(days, arrays).astype("datetime64[D]")
        case {"tensor": key}:
            return torch.tensor(arrays[key])
        case {"array": key}:
            return arrays[key].copy()
        case list():
            return [_filled(each, arrays) for each in outline]
    return outline
