"""Results into text, JSON and reports. Nothing here computes."""
