"""The two bounds on a fabric's oversubscription, or on its worst case under one routing."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..model.arrays import Floats, expand
from ..routing.ecmp import Ecmp
from ..routing.fluid import Fluid, make_fluid
from ..routing.optimal import Optimal
from ..routing.router import Router, Settings
from ..routing.spray import FixedSplits
from ..routing.static import Static
from .cuts import try_cuts
from .fluid_bounds import FluidBounds
from .fluid_search import search
from .judge import Judge
from .path_search import search_ecmp, search_static
from .senders import Senders
from .traffic import Traffic


class Proof(NamedTuple):
    judge: Judge
    """Holds the lower bound and its witness."""
    upper: float
    routing: str
    """The routing that the upper bound is proved for."""
    certificate: Callable[[], Floats]
    """Gives the bound of each link resource."""


def prove(senders: Senders, routing: str, router: Router) -> Proof:
    """With an `Optimal` router, the upper bound is that of `spray` or `weighted`."""
    network, judge = senders.network, Judge(router)
    judge.consider(any_pair(senders))
    if isinstance(router, Static):
        bound = search_static(senders, judge, router)
        return Proof(judge, float(bound.max()), routing, lambda: bound)
    if isinstance(router, Ecmp):
        bounds = FluidBounds(make_fluid(network, Settings(), folded=False), senders, hashed=True)
        search_ecmp(bounds, judge, router)
    elif isinstance(router, FixedSplits):
        bounds = FluidBounds(router.fluid, senders)
        search(bounds, judge)
    else:
        assert isinstance(router, Optimal)
        routing, bounds = _best_fluid(senders, judge, router.fluid)
    if not judge.reaches(bounds.ceilings.worst):
        try_cuts(senders, judge)
    return Proof(judge, bounds.ceilings.worst, routing, bounds.by_resource)


def _best_fluid(senders: Senders, judge: Judge, sprayed: Fluid) -> tuple[str, FluidBounds]:
    """Spray is the cheaper on a fold. On an uneven fabric, weighted is mostly the tighter."""
    network, tried = senders.network, dict[str, FluidBounds]()
    for routing in ("spray", "weighted") if sprayed.fold else ("weighted", "spray"):
        fluid = sprayed if routing == "spray" else make_fluid(network, Settings(), weighted=True)
        tried[routing] = FluidBounds(fluid, senders)
        search(tried[routing], judge)
        if judge.reaches(tried[routing].ceilings.worst):
            break
    return min(tried.items(), key=lambda item: item[1].ceilings.worst)


def any_pair(senders: Senders) -> Traffic:
    """One admissible flow, which fills the ports of its slower end. Empty if there is none."""
    network = senders.network
    _, port = expand(network.ports.start, senders.rows)
    island, row = network.island[network.ports.vertex[port]], network.ports.endpoint[port]
    _, first, which = np.unique(island, return_index=True, return_inverse=True)
    other = row[first][which]
    found = np.flatnonzero(network.domain[row] != network.domain[other])[:1]
    source, target = other[found].astype(np.int64), row[found].astype(np.int64)
    return Traffic(source, target, np.minimum(network.line_rate[source], network.line_rate[target]))
