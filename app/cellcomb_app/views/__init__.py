"""One small Viewer for each part of the page."""
