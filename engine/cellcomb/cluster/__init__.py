"""The clustering methods. `methods.py` lists them."""
