#!/usr/bin/env bash
# Installs wheels into the toolchain's Python, solving nothing.
# Arguments: the name of the list.
# shellcheck source=recipes/lib.sh
source "$(dirname "$0")/lib.sh"

python=$ROOT/python/bin/python

# Each wheel is installed once into a folder of its own, which names no toolchain. uv's own cache
# would not do: it knows a wheel by the path and the date of its download.
unpack_wheel() {
    local script
    uv_install --prefix "$2" "$1"
    rm -f "$2/.lock"
    for script in "$2"/bin/*; do
        if [[ -f $script ]] && grep -qIF "$python" "$script"; then
            sed -i '1{\|^#!/bin/sh|{N;N;s|.*|#!python|};s|^#![^ ]*|#!python|}' "$script"
        fi
    done
    # uv puts headers where a venv has them.
    merge "$2/include/site" "$2/include"
    rm -rf "$2/include/site"
    sed -i -e 's|^\(\(\.\./\)*bin/[^,]*\),.*|\1,,|' -e 's|^\(\(\.\./\)*include/\)site/|\1|' \
        "$2"/lib/python*/site-packages/*.dist-info/RECORD
}

link_wheel() {
    local script start shebang="#!$python"
    # Linux before 5.1 reads only 127 bytes of it.
    ((${#shebang} < 128)) || shebang="#!/bin/sh\n'''exec' '$python' \"\$0\" \"\$@\"\n' '''"
    merge "$1" "$ROOT/python"
    for script in "$1"/bin/*; do
        if [[ -f $script ]] && read -r -n 8 start <"$script" && [[ $start == '#!python' ]]; then
            sed -i "1s|#!python|$shebang|" "$ROOT/python/bin/${script##*/}"
        fi
    done
}

mapfile -t wheels < <(listed "$1")
prepare "$(basename "$(readlink -f "$python")")" unpack_wheel "${wheels[@]}"
names=("${wheels[@]##*/}")
"$ROOT/tools/bin/uv" pip uninstall --no-config --no-cache --quiet --python "$python" "${names[@]%%-*}"
for folder in "${prepared[@]}"; do link_wheel "$folder"; done

# Another package may really need an executable stack, so it keeps one wherever glibc allows it.
glibc=$(getconf GNU_LIBC_VERSION)
if [[ $1 == torch ]] || printf '%s\n' 2.41 "${glibc#glibc }" | sort --version-sort --check=quiet; then
    "$python" -I -B "$PAYLOAD/steps/clear_stacks.py" "${wheels[@]}"
fi
