"""Data in, figure out. No widgets."""
