"""JSON Schemas, generated from the models by `privclaim schema NAME`."""
