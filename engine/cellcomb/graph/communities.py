"""The communities of a graph."""

import numpy as np

from cellcomb.arrays import Array
from cellcomb.child import call_in_child
from cellcomb.context import Context
from cellcomb.graph.communities_child import MOST_DIRECT_EDGES, SPLITTING, STAGE, partition, partition_each
from cellcomb.graph.network import Communities, Goal, Network, Optimiser
from cellcomb.graph.weights import Graph

IGRAPH_BYTES_PER_EDGE = 300
OWN_BYTES_PER_EDGE = 80


def network_of(graph: Graph, copies: Array, neighbours: int) -> Network:
    """`copies` counts each node's identical cells. They add the edges of weight 1 that they would have had together."""
    strengths = graph.sum(axis=1).astype(np.float64) + copies * np.minimum(copies - 1, neighbours)
    return Network(graph.indptr, graph.indices, graph.data, strengths)


def find_communities(network: Network, goal: Goal, context: Context) -> Communities:
    _require_memory(network, goal, context)
    return call_in_child(partition, network, goal, context=context, stage=STAGE)


def find_communities_of_each(networks: list[Network], goal: Goal, context: Context) -> list[Communities]:
    """In one child, without live curves."""
    for network in networks:
        _require_memory(network, goal, context)
    return call_in_child(partition_each, networks, goal, context=context, stage=SPLITTING)


def bytes_for(edges: int, optimiser: Optimiser) -> int:
    direct = min(edges, MOST_DIRECT_EDGES) if optimiser == "leiden" else edges
    return OWN_BYTES_PER_EDGE * edges + IGRAPH_BYTES_PER_EDGE * direct


def _require_memory(network: Network, goal: Goal, context: Context) -> None:
    needed = bytes_for(network.edges, goal.optimiser)
    context.resources.require_memory(needed, f"Finding communities by {goal.optimiser}")
