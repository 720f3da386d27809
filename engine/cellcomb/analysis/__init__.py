"""What is read from a clustering: its map, its markers and its agreement with others."""
