"""Tries to get a false claim through the accounting, or a true one refuted."""
