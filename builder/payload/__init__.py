"""All that runs on a toolchain's Python. It is copied there, and runs without the rest of envbuild.

So it uses only the standard library and relative imports, and it runs on Python 3.7.
"""
