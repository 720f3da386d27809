"""Cell-by-feature sources, lazy views of them, and passes over their blocks."""
