"""The claim format and the result, as pydantic models. No numerics."""
