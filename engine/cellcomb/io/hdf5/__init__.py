"""Readers of HDF5 and Zarr. Formats are told by what a file holds, never by its name."""

from cellcomb.io.hdf5.reader import read_hierarchy

__all__ = ["read_hierarchy"]
