#!/usr/bin/env bash
# Builds and installs one of the user's pip requirements that has no wheel.
# Inputs: source.list naming its sdist, or the folder source/. Arguments: a subfolder of that.
# shellcheck source=recipes/lib.sh
source "$(dirname "$0")/lib.sh"

enter
package=$(listed source)
if [[ -z $package || -n ${1:-} ]]; then
    find_source
    # A build writes beside its sources.
    cp -R "$tree/." "$SCRATCH/source"
    chmod -R u+w "$SCRATCH/source"
    package=$SCRATCH/source/${1:-}
fi
uv_install --no-build-isolation --no-cache "$package"
