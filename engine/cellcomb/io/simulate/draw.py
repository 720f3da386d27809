"""Draws cells molecule by molecule, so that the genes that a cell lacks cost nothing."""

from dataclasses import dataclass

import numpy as np

from cellcomb.arrays import Array, kernel
from cellcomb.io.simulate.model import NOISE_VALUES, SimulationParameters, make_tissue, molecules

CELLS_PER_BLOCK = 512


@dataclass(frozen=True)
class Cells:
    start: int
    types: Array
    samples: Array
    lengths: Array
    """The number of genes in each cell."""
    genes: Array
    counts: Array


class Sampler:
    """Each block has its own random stream, so blocks can be drawn in any order."""

    def __init__(self, parameters: SimulationParameters) -> None:
        self.parameters, self.tissue = parameters, make_tissue(parameters)
        self.tables = np.stack([_alias_table(profile * len(profile)) for profile in self.tissue.profiles])

    def draw(self, start: int) -> Cells:
        parameters, tissue = self.parameters, self.tissue
        random = np.random.default_rng([parameters.seed, 1, start])
        size = min(CELLS_PER_BLOCK, parameters.cells - start)
        types = random.choice(parameters.types, size, p=tissue.shares)
        samples = np.arange(start, start + size) * parameters.samples // parameters.cells
        draws = molecules(tissue, types, random)
        windows, state = random.integers(NOISE_VALUES, size=size), int(random.integers(1 << 63))
        room = np.minimum(draws.sum(axis=1), parameters.genes).sum() + 1
        genes, counts = np.empty(room, np.uint16), np.empty(room, np.int32)
        lengths = _draw(draws, self.tables, tissue.noise, windows, tissue.sample_capture, samples, state, genes, counts)
        return Cells(start, types, samples, lengths, genes[: lengths.sum()], counts[: lengths.sum()])


@kernel
def _alias_table(weights: Array) -> Array:
    """Walker's table for weights whose mean is 1. An entry is a 16-bit threshold, then a 16-bit alias."""
    size = len(weights)
    table, waiting = np.empty(size, np.uint32), np.empty(size, np.int64)
    light, heavy = 0, size  # Two stacks, which grow from the ends of `waiting`.
    for gene in range(size):
        table[gene] = gene
        if weights[gene] < 1:
            waiting[light], light = gene, light + 1
        else:
            waiting[heavy - 1], heavy = gene, heavy - 1
    while light > 0 and heavy < size:
        gene, alias = waiting[light - 1], waiting[heavy]
        table[gene] = int(weights[gene] * 65536) << 16 | alias
        weights[alias] -= 1 - weights[gene]
        if weights[alias] < 1:
            waiting[light - 1], heavy = alias, heavy + 1
        else:
            light -= 1
    return table


@kernel
def _draw(
    draws: Array,
    tables: Array,
    noise: Array,
    windows: Array,
    sample_capture: Array,
    samples: Array,
    seed: int,
    genes: Array,
    counts: Array,
) -> Array:
    """Fill `genes`, in the order in which each cell first met them, and `counts`. Returns the genes in each cell."""
    whole, state, end = np.uint64, np.uint64(seed), np.uint64(0)
    tally, lengths = np.zeros(tables.shape[1], np.int32), np.empty(len(draws), np.int64)
    for cell in range(len(draws)):
        start, window, capture = end, noise[windows[cell] :], sample_capture[samples[cell]]
        for profile in range(len(tables)):
            table = tables[profile]
            for _ in range(draws[cell, profile]):
                state += whole(0x9E3779B97F4A7C15)  # SplitMix64; one output serves all three choices.
                bits = (state ^ state >> whole(30)) * whole(0xBF58476D1CE4E5B9)
                bits = (bits ^ bits >> whole(27)) * whole(0x94D049BB133111EB)
                bits ^= bits >> whole(31)
                slot = (bits >> whole(32)) * whole(len(table)) >> whole(32)
                entry = whole(table[slot])
                gene = slot if bits & whole(0xFFFF) < entry >> whole(16) else entry & whole(0xFFFF)
                kept = np.float32(np.int32(bits >> whole(16) & whole(0xFFFF))) < window[gene] * capture[gene] * 65536
                genes[end] = gene
                end += whole(kept & (tally[gene] == 0))
                tally[gene] += kept
        for place in range(start, end):
            counts[place], tally[genes[place]] = tally[genes[place]], 0
        lengths[cell] = end - start
    return lengths
