"""Clustering of single-cell data, out of core."""
