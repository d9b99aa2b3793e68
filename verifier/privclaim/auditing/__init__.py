"""From the counts and scores of an attack to intervals and tests. No I/O."""
