#!/usr/bin/env bash
# Installs conda packages into the toolchain's Python environment.
# Arguments: the name of the list.
# shellcheck source=recipes/lib.sh
source "$(dirname "$0")/lib.sh"

conda_install "$1" "$ROOT/python"
# Outside an image, the build tools are still being installed.
[[ -n ${ENVBUILD_UNPACKED:-} ]] || share_runtime "$ROOT/python"
