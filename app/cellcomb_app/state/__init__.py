"""What one browser tab is looking at. Nothing here builds a widget."""
