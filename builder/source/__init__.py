"""apex, PyTorch and other extensions from source. The build itself is payload/source."""
