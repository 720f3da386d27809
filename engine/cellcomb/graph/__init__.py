"""Neighbour graphs and their communities."""
