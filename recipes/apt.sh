#!/usr/bin/env bash
# Installs the user's system packages into an image, from the base's own sources.
# Inputs: variables.sh, those of the image. Arguments: the packages.
set -euo pipefail

# shellcheck source=/dev/null
source "${ENVBUILD_LAYER:-/mnt/layer}/variables.sh"

if ! command -v apt-get >/dev/null; then
    echo "error: this base has no apt-get. Install system packages with 'steps' instead." >&2
    exit 1
fi
apt-get update
DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends -- "$@"
apt-get clean
rm -rf /var/lib/apt/lists/* /var/log/{apt,dpkg.log,alternatives.log} /var/cache/ldconfig/aux-cache
