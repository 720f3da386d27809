"""FCS files, MTX folders, tables, and archives of these."""

from cellcomb.io.imported.find import read_imported

__all__ = ["read_imported"]
