#!/usr/bin/env bash
# Installs conda packages into the toolchain's Python environment.
# Arguments: the name of the list.
# shellcheck source=recipes/lib.sh
source "$(dirname "$0")/lib.sh"

mapfile -t packages < <(listed "$1")
conda_install "$ROOT/python" "${packages[@]}"
# Up to 3.8, Python.h includes crypt.h, which the sysroot lacks and only setuptools finds.
for header in "$ROOT"/python/include/python3.[678]{,m}/Python.h; do
    [[ ! -f $header || ! -f $ROOT/python/include/crypt.h ]] || ln -sf ../crypt.h "${header%/*}/"
done
# Outside an image, the build tools are still being installed.
[[ -n ${ENVBUILD_UNPACKED:-} ]] || share_runtime "$ROOT/python"
