"""Report templates and the starters that `privclaim init` writes."""
