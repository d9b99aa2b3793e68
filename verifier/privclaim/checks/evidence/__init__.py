"""Evidence, recomputed and compared with the claim: a module for each kind, and `testing` to run them."""
