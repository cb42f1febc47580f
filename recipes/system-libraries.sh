#!/usr/bin/env bash
# Shows our GCC the headers and libraries of the system's packages, after its own. Whatever the
# sysroot has stays hidden: even one header of a newer glibc changes what libstdc++ asks for.
# shellcheck source=recipes/lib.sh
source "$(dirname "$0")/lib.sh"

sysroot=$ROOT/gcc/$MACHINE-conda-linux-gnu/sysroot
system=$ROOT/gcc/system multiarch=$MACHINE-linux-gnu

# show KIND OWN PATH...: link each path into system/KIND, unless the folder OWN has its name.
show() {
    local path name
    for path in "${@:3}"; do
        name=${path##*/}
        [[ $name != @(c++|python3*|libpython3*|*-linux-gnu) && -e $path ]] || continue
        if [[ -e $2/$name ]]; then
            continue
        elif [[ ! -e $system/$1/$name && -d $path ]]; then
            cp -Rs "$path/." "$system/$1/$name"
        elif [[ -d $path && -d $system/$1/$name ]]; then
            # Debian splits a folder such as openssl/ in two.
            cp -Rsn "$path/." "$system/$1/$name" || true
        elif [[ ! -e $system/$1/$name ]]; then
            ln -s "$path" "$system/$1/$name"
        fi
    done
}

mkdir -p "$system"/{include,lib}
show include "$sysroot/usr/include" /usr/{local/include,include/"$multiarch",include}/*
show lib "$sysroot/usr/lib64" /usr/{local/lib,lib/"$multiarch",lib64}/lib*.{so,a}
add_specs '*cpp:' "+ -idirafter $system/include" '*link_libgcc:' "+ -L$system/lib"
