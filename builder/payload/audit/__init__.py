"""Reads compiled modules, and says whether they load and on which GPUs. None of their code runs."""
