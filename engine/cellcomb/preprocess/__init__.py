"""From stored values to the points that are clustered."""
