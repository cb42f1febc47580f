"""Builds CUDA extensions and PyTorch into wheels, and installs them. It uses no network.

Inputs, besides the arguments: CUDA_HOME, CC, CXX and TORCH_CUDA_ARCH_LIST; and MAX_JOBS,
CCACHE_DIR and ENVBUILD_ROOT if they are set.
"""
