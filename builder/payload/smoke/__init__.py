"""The smoke checks."""
