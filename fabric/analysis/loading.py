"""A fabric from whatever names one: a preset, a spec or a file."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from ..generators.generate import generate
from ..model.documents import Document, parse_document, parse_yaml
from ..model.errors import InputError, suggest
from ..model.fabric import Fabric
from ..model.files import PathLike, decode, read_bytes
from ..model.limits import MAX_YAML_BYTES
from ..model.presets import preset_names, read_preset

FabricLike = Fabric | PathLike | Mapping[str, Any]


def load(source: FabricLike, *, set: Mapping[str, object] | None = None) -> Fabric:
    """A fabric from a preset's name, a YAML spec, a spec as a dict, or any file that we read.

    `set` changes keys of a spec, as `--set` does: `load("clos", set={"gpus": 4096})`. A preset wins
    over a file of the same name; write `./nsf` for the file.
    """
    settings = dict(set or {})
    if isinstance(source, Fabric):
        if settings:
            raise InputError("`set` applies to a preset, spec or file, not to a built Fabric.")
        return source
    if isinstance(source, Mapping):
        return generate(Document("spec", dict(source)).with_settings(settings))
    presets = preset_names("topologies")
    name = os.fspath(source)
    if isinstance(source, str) and name in presets:
        return generate(read_preset("topologies", name).with_settings(settings))
    if name != "-" and not os.path.exists(name) and not os.path.dirname(name) and "." not in name:
        hint = "To compare fabrics, use `sweep`." if "," in name else suggest(name, presets)
        raise InputError(f"{name!r} is neither a preset nor a file. {hint}")
    return _read(read_bytes(name), name, settings)


def changed(
    fabric: Fabric,
    *,
    endpoints: Sequence[str],
    fail: Sequence[str],
    degrade: Sequence[str],
    seed: int,
) -> Fabric:
    """The fabric after the flags of these names, in this order. An error names its flag."""
    flag = "--endpoints"
    try:
        fabric = fabric.with_endpoints(*endpoints, seed=seed)
        flag = "--fail"
        fabric = fabric.fail(*fail, seed=seed)
        flag = "--degrade"
        for selector in degrade:
            fabric = fabric.degrade(selector, seed=seed)
    except InputError as error:
        raise InputError(f"{flag}: {error}") from None
    return fabric


def _read(data: bytes, name: str, settings: Mapping[str, object]) -> Fabric:
    from ..formats.registry import detect, read_fabric

    if detect(data, name):
        return read_fabric(data, name, settings)
    text = decode(data, name)
    if name.lower().endswith((".yaml", ".yml", ".json")) or _is_mapping(text, name):
        return generate(parse_document(text, name).with_settings(settings))
    return read_fabric(data, name, settings)


def _is_mapping(text: str, name: str) -> bool:
    try:
        return len(text) <= MAX_YAML_BYTES and isinstance(parse_yaml(text, name), dict)
    except InputError:
        # Broken YAML that still has a spec's keys deserves the message about its syntax.
        return any(f"\n{key}:" in f"\n{text}" for key in ("kind", "gpus", "building"))
