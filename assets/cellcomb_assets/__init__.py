"""Files that the app needs at run time."""
