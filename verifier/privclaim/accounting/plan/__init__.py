"""From the mechanisms of a claim to primitives, at the scope of one guarantee."""
