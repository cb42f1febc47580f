#!/usr/bin/env bash
# Installs the build tools that every stack shares.
# Inputs: tools.list. Arguments: the programs to put on PATH.
# shellcheck source=recipes/lib.sh
source "$(dirname "$0")/lib.sh"

slim() {
    trim "$1"/{doc,include,bin/{ccmake,nghttp*},lib/{*.a,libicui18n*},share/cmake-*/Help}
    # git's servers and windows.
    trim "$1"/{bin,libexec/git-core}/{scalar,git-{daemon,http-backend,imap-send,shell}}
    trim "$1"/{bin/gitk,share/{git-gui,gitk,gitweb}}
}

# Perl serves only git's mail and Subversion commands, and the other two ccmake and kadmin.
unwanted='/(perl|ncurses|libedit)-[0-9][^/]*$'
[[ ${ENVBUILD_FULL:-} != 1 ]] || unwanted='^$'
mapfile -t packages < <(listed tools conda-forge | grep -Ev "$unwanted")
conda_install "$ROOT/tools" "${packages[@]}"

pick_programs() {
    local program
    unpack "$1"
    merge "$unpacked" "$2/wheels"
    trim "$2"/wheels/*/data/{doc,share/cmake-*/Help}
    mkdir "$2/bin"
    for program in "$2"/wheels/{*.data/scripts,*/data/bin}/*; do
        chmod +x "$program"
        ln -s "..${program#"$2"}" "$2/bin/"
    done
}

mapfile -t wheels < <(listed tools pypi)
prepare "$(this_recipe)" pick_programs ${wheels[@]+"${wheels[@]}"}
for folder in ${prepared[@]+"${prepared[@]}"}; do merge "$folder" "$ROOT/tools"; done

for program; do
    [[ -x $ROOT/tools/bin/$program ]] || fail "no locked package provides $program"
    expose "$ROOT/tools/bin/$program"
done
# `uv pip` looks for a venv, and never at PATH. It is told of our Python while that is the active one.
rm -f "$ROOT/bin/uv"
cat >"$ROOT/bin/uv" <<END
#!/bin/sh
if [ "\${1-}" = pip ] && [ "\$(command -v python)" = $ROOT/python/bin/python ]; then
    export UV_PYTHON="\${UV_PYTHON:-$ROOT/python/bin/python}"
fi
exec $ROOT/tools/bin/uv "\$@"
END
chmod +x "$ROOT/bin/uv"
rm -f "$ROOT/bin/ninja"
install -m 755 "$RECIPES/ninja.sh" "$ROOT/bin/ninja"
