"""From a spec document to a Fabric, whatever the spec's kind."""

import os
from collections import Counter
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from ..model import columns, hostlist, tables
from ..model.arrays import rank_within
from ..model.documents import Document, parse_document
from ..model.errors import InputError, choose, counted, suggest
from ..model.fabric import Fabric, make_fabric
from ..model.files import read_text
from ..model.limits import MAX_QUEUE_PAIRS
from ..model.presets import preset_names, read_preset
from .campus import build_campus
from .clos import size_clos
from .specs import Building, CampusSpec, ClosSpec, FabricSpec, TieredSpec
from .tiered import build_tiered

_KINDS: dict[str, type[FabricSpec]] = {"clos": ClosSpec, "tiered": TieredSpec, "campus": CampusSpec}


def generate(document: Document) -> Fabric:
    spec = _check(document)
    designs = [_design(document, spec, item) for item in getattr(spec, "building", ())]
    notices: list[str] = []
    try:
        if spec.qps > MAX_QUEUE_PAIRS:
            raise InputError(f"qps is {spec.qps:,}, but must be at most {MAX_QUEUE_PAIRS:,}.")
        if isinstance(spec, CampusSpec):
            draft = build_campus(spec, designs)
        else:
            if isinstance(spec, ClosSpec):
                spec, notices = size_clos(spec)
            assert isinstance(spec, TieredSpec)
            draft = build_tiered(spec)
        name = os.path.basename(document.name)
        fabric = draft.finish(name, routing=spec.routing, qps=spec.qps, notices=notices)
    except InputError as error:
        raise InputError(f"{document.name}: {error}") from None
    try:
        return fabric if spec.hostnames is None else _with_hostnames(fabric, spec.hostnames)
    except InputError as error:
        raise InputError(f"{document.where('hostnames')}: {error}") from None


def _with_hostnames(fabric: Fabric, host_list: str) -> Fabric:
    """The GPUs are named after their hosts too, so that a host can be called `gpu100`."""
    host, names = columns.numbers(fabric.nodes, "host"), hostlist.expand(host_list)
    count = int(host.max()) + 1
    if len(names) < count:
        raise InputError(
            f"hostnames has {counted(len(names), 'name')}, but there are {counted(count, 'host')}. "
            f"Write it like node[1-{count}]."
        )
    spare, names = len(names) - count, names[:count]
    if twice := [name for name, times in Counter(names).items() if times > 1]:
        raise InputError(f"hostnames has {twice[0]!r} twice. Give each host its own name.")
    hostname = columns.labels(host, names)
    own = (hostname, fabric.nodes["role"], pa.array(rank_within(host)))
    text, role, number = (column.cast(pa.string()) for column in own)
    name = pc.coalesce(
        pc.binary_join_element_wise(text, ".", role, number, ""), fabric.nodes["name"]
    )
    nodes = columns.replace_column(fabric.nodes, "hostname", hostname)
    nodes = columns.replace_column(nodes, "name", name)
    if (taken := tables.rows_of(nodes, pa.array(names)) >= 0).any():
        raise InputError(f"hostnames has {names[taken.argmax()]!r}, which is a switch or GPU too.")
    notice = f"The hosts end at {names[-1]}, which leaves {counted(spare, 'name')} unused."
    links = {key: fabric.links[key] for key in columns.LINK_COLUMNS}
    links |= dict(zip(("source", "target"), tables.ends(fabric.links), strict=True))
    return make_fabric(
        fabric.name,
        {key: nodes[key] for key in columns.NODE_COLUMNS},
        links,
        routing=fabric.routing,
        qps=fabric.qps,
        notices=(*fabric.notices, *[notice] * bool(spare)),
    )


def _check(document: Document) -> FabricSpec:
    keys = document.data
    likely = "clos"
    if keys.keys() & {"leaves", "tiers"}:
        likely = "tiered"
    elif keys.keys() & {"building", "bag"}:
        likely = "campus"
    try:
        kind = choose(keys.get("kind") or likely, _KINDS, "kind")
    except InputError as error:
        raise InputError(f"{document.where('kind')}: {error}") from None
    return document.check(_KINDS[kind])


def _design(campus: Document, spec: FabricSpec, building: Building) -> TieredSpec:
    where, presets = campus.where("building"), preset_names("topologies")
    path = Path(campus.name).parent / building.fabric
    if building.fabric in presets:
        document = read_preset("topologies", building.fabric)
    elif os.path.isfile(path):
        document = parse_document(read_text(path), str(path))
    else:
        hint = suggest(building.fabric, presets)
        raise InputError(f"{where}: {building.fabric!r} is neither a preset nor a file. {hint}")
    platform = getattr(spec, "platform", None)
    design = _check(
        document.with_settings(building.set | ({"platform": platform} if platform else {}))
    )
    if not isinstance(design, TieredSpec):
        raise InputError(f"{where}: {building.fabric!r} must be a spec of kind `tiered`, like nsf.")
    if design.hostnames is not None:
        raise InputError(f"{where}: a building cannot have hostnames. Give them for the campus.")
    return design
