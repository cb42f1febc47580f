"""Reads what profilers and debuggers write. Shared with `profile` and `debug`."""
