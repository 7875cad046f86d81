"""`review FILE…`: merges proposals, and decides on each rule in them."""
