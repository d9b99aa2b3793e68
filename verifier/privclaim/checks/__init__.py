"""Rules: from the models and the figures to findings."""
