"""Simulated counts with known cell types, at any size."""

from cellcomb.io.simulate.model import SimulationParameters
from cellcomb.io.simulate.write import simulate

__all__ = ["SimulationParameters", "simulate"]
