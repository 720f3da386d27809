"""The clustering methods. `listing.py` lists them."""
