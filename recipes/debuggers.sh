#!/usr/bin/env bash
# Installs cuda-gdb and compute-sanitizer.
# Inputs: cuda-gdb.list and compute-sanitizer.list, either of which may be missing.
# shellcheck source=recipes/lib.sh
source "$(dirname "$0")/lib.sh"

gdb=$ROOT/debuggers/cuda-gdb sanitizer=$ROOT/debuggers/compute-sanitizer

slim() {
    trim "$1"/{include,lib/*.a}
}

pick_nvidia_gdb() {
    local found
    unpack "$1"
    found=$(find "$unpacked" -path '*/bin/cuda-gdb' | sort | head -n 1)
    [[ -n $found ]] || fail "the locked cuda-gdb package holds no bin/cuda-gdb"
    mkdir "$2/bin"
    cp "${found%/*}"/cuda-gdb* "$2/bin/"
    merge "${found%/bin/*}/share/gdb" "$2/share/gdb"
}

# NVIDIA's own build expects ncurses and more from the system, and a small base has none.
adopt_nvidia_gdb() {
    local program library
    cp --remove-destination "$1"/bin/* "$gdb/bin/"
    merge "$1/share" "$gdb/share"
    for program in "$gdb"/bin/cuda-gdb*; do
        chmod u+w "$program"
        patchelf --print-needed "$program" >"$SCRATCH/needed" 2>/dev/null || continue
        while read -r library; do
            if [[ $library == lib@(ncurses|tinfo)*.so.5 ]]; then
                ln -sf "${library%5}6" "$gdb/lib/$library"
            fi
        done <"$SCRATCH/needed"
        patchelf --set-rpath "$gdb/lib" "$program"
    done
}

pick_sanitizer() {
    local found
    unpack "$1"
    if [[ $1 == *.whl ]]; then
        # The program looks for its libraries beside itself.
        merge "$unpacked"/nvidia/*/lib "$2"
        cp "$unpacked"/nvidia/*/bin/compute-sanitizer "$2/"
        return
    fi
    # CUDA 11.0 calls the folder Sanitizer. Elsewhere, a file of this name only starts the real one.
    found=$(find "$unpacked" -type f -name compute-sanitizer ! -path '*/integration/*' \
        -regex '.*/\(compute-sanitizer\|Sanitizer\)/[^/]*' | head -n 1)
    [[ -z $found ]] || merge "${found%/*}" "$2"
    trim "$2"/{docs,x86}
}

if [[ -f $LAYER/cuda-gdb.list ]]; then
    mapfile -t files < <(listed cuda-gdb conda-forge)
    conda_install "$gdb" "${files[@]}"
    share_runtime "$gdb"
    while IFS= read -r file; do
        prepare "$(this_recipe)" pick_nvidia_gdb "$file"
        adopt_nvidia_gdb "${prepared[0]}"
    done < <(listed cuda-gdb nvidia)
    launcher cuda-gdb "$gdb/bin/cuda-gdb"
fi

while IFS= read -r file; do
    prepare "$(this_recipe)" pick_sanitizer "$file"
    if [[ ! -f ${prepared[0]}/compute-sanitizer ]]; then
        warn "this CUDA release has no compute-sanitizer"
        continue
    fi
    merge "${prepared[0]}" "$sanitizer"
    launcher compute-sanitizer "$sanitizer/compute-sanitizer"
done < <(listed compute-sanitizer)
