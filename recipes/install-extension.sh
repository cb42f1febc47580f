#!/usr/bin/env bash
# Proves the wheel in ENVBUILD_BUILT, and installs it.
# Arguments: those of `payload source install`.
# shellcheck source=recipes/lib.sh
source "$(dirname "$0")/lib.sh"

enter
TMPDIR=$SCRATCH python -B "$PAYLOAD" source install "${ENVBUILD_BUILT:-/built}" "$@"
