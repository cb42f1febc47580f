#!/usr/bin/env bash
# Builds apex or another extension into a wheel, in the finished toolchain.
# Inputs: source/ or source.list; build.list, the wheels that setup.py needs; and files.json, the
# files of source/ that count. Arguments: those of `payload source build`.
# The wheel goes to ENVBUILD_BUILT.
# shellcheck source=recipes/lib.sh
source "$(dirname "$0")/lib.sh"

enter
find_source

mkdir "$SCRATCH/requirements"
while read -r wheel; do ln -s "$wheel" "$SCRATCH/requirements/"; done < <(listed build)
[[ ! -f $LAYER/files.json ]] || set -- --files "$LAYER/files.json" "$@"

CCACHE_DIR=${CCACHE_DIR:-/mnt/ccache} python -B "$PAYLOAD" source build \
    "$tree" "${ENVBUILD_BUILT:-/built}" \
    --work "$SCRATCH/work" --requirements "$SCRATCH/requirements" "$@"
