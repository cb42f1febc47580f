"""Compiles a file without those declarations of torch's and Python's headers that it cannot reach.

It works on the preprocessor's output, so macros, line numbers and all other headers stay as they
are. It imports nothing from outside this folder.
"""
