"""Merging destinations changes no answer on a damaged campus, and holds at a million GPUs."""

from itertools import product

import numpy as np
import pytest

import gpufabric
from gpufabric.analysis.timing import Timer, choose_method
from gpufabric.analysis.workload import Request, prepare
from gpufabric.model.tuning import IDEAL
from gpufabric.routing import balls, block_walk, ecmp_walk, pair_walk


def one_walk_each(graph, terminals, rule, labels, destinations):
    order = np.arange(len(destinations))
    classes = np.repeat(order[:, None], balls.LEVELS + 1, axis=1).astype(np.int32)
    return balls.Plan(order, np.full(len(order), balls.EVERYTHING), classes)


def solve(fabric, traffic, routing):
    timer = Timer(fabric, choose_method(fabric, IDEAL, routing=routing))
    return timer.time(prepare(fabric, traffic, Request()).demand)


@pytest.mark.parametrize(
    ("routing", "traffic"),
    [*product(["spray", "weighted"], ["all-to-all", "all-reduce"]), ("ecmp", "permutation")],
)
def test_merged_walks_equal_one_walk_for_each_destination(monkeypatch, routing, traffic, gpus=1296):
    settings = {"spokes": 2, "buildings": 2, "building": {"fabric": "nsf", "set": {"gpus": gpus}}}
    fabric = gpufabric.load("prometheus-1m", set=settings).fail("switch-links:1%")
    merged = solve(fabric, traffic, routing).carried.link_bytes
    for module in (block_walk, ecmp_walk, pair_walk):
        monkeypatch.setattr(module, "plan", one_walk_each)
    np.testing.assert_allclose(
        merged, solve(fabric, traffic, routing).carried.link_bytes, rtol=1e-9
    )


@pytest.mark.parametrize("routing", ["spray", "weighted"])
def test_a_million_gpus_with_a_hundredth_of_the_links_down(routing):
    # A spoke switch's 40 links to the hub carry 59.8 ms of bytes, and the worst has about 36 left.
    fabric = gpufabric.load("prometheus-1m").fail("switch-links:1%")
    assert solve(fabric, "all-to-all", routing).time_s == pytest.approx(0.067, rel=0.03)
