"""Other tools' records, as drafts of a claim. What a record does not say is left to fill in."""
