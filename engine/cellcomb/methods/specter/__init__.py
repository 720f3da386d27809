"""Specter (Do, Rojas Ringeling and Canzar 2021): the consensus of many landmark spectral clusterings."""

from cellcomb.methods.specter.run import METHOD, SpecterParameters

__all__ = ["METHOD", "SpecterParameters"]
