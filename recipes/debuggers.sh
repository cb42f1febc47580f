#!/usr/bin/env bash
# Installs cuda-gdb and compute-sanitizer.
# Inputs: cuda-gdb.list and compute-sanitizer.list, either of which may be missing.
# shellcheck source=recipes/lib.sh
source "$(dirname "$0")/lib.sh"

gdb=$ROOT/debuggers/cuda-gdb

# NVIDIA's own build expects ncurses and more from the system, and a small base has none.
adopt_nvidia_gdb() {
    local found program library
    found=$(find "$unpacked" -path '*/bin/cuda-gdb' | sort | head -n 1)
    [[ -n $found ]] || fail "the locked cuda-gdb package holds no bin/cuda-gdb"
    cp "${found%/*}"/cuda-gdb* "$gdb/bin/"
    merge "${found%/bin/*}/share/gdb" "$gdb/share/gdb"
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

if [[ -f $LAYER/cuda-gdb.list ]]; then
    conda_install cuda-gdb "$gdb"
    share_runtime "$gdb"
    while IFS= read -r file; do
        unpack "$file"
        adopt_nvidia_gdb
    done < <(listed cuda-gdb nvidia)
    trim "$gdb"/{include,lib/*.a}
    launcher cuda-gdb "$gdb/bin/cuda-gdb"
fi

while IFS= read -r file; do
    unpack "$file"
    # CUDA 11.0 calls the folder Sanitizer. Elsewhere, a file of this name only starts the real one.
    found=$(find "$unpacked" -type f -name compute-sanitizer ! -path '*/integration/*' \
        -regex '.*/\(compute-sanitizer\|Sanitizer\)/[^/]*' | head -n 1)
    if [[ -z $found ]]; then
        warn "this CUDA release has no compute-sanitizer"
        continue
    fi
    merge "${found%/*}" "$ROOT/debuggers/compute-sanitizer"
    trim "$ROOT"/debuggers/compute-sanitizer/{docs,x86}
    launcher compute-sanitizer "$ROOT/debuggers/compute-sanitizer/compute-sanitizer"
done < <(listed compute-sanitizer)
