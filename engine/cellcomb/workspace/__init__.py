"""The folder that holds saved runs and cached steps."""
