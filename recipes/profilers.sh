#!/usr/bin/env bash
# Installs the command-line halves of Nsight Systems and Nsight Compute.
# Inputs: nsys.list (nsys, then libraries that it needs) and ncu.list. Either may be missing.
# Arguments: the oldest major version of CUDA that nsys must be able to trace.
# shellcheck source=recipes/lib.sh
source "$(dirname "$0")/lib.sh"

oldest_cuda=${1:-0}
# How the folders of nsys, of its importer and of ncu are named.
if [[ $MACHINE == x86_64 ]]; then
    nsys_folder=target-linux-x64 host_end=x64 ncu_end=x64
else
    nsys_folder=target-linux-sbsa-armv8 host_end=armv8 ncu_end=a64
fi

pick_nsys() {
    local home=$2 found top importer
    unpack "$1"
    found=$(find "$unpacked" -path "*/$nsys_folder/nsys" | sort)
    # A runfile has two: Nsight Systems' own, and the one inside Nsight Compute.
    found=$(grep -i 'nsight.systems' <<<"$found" || echo "$found")
    [[ -n $found ]] || fail "the locked nsys package holds no $nsys_folder/nsys"
    top=$(dirname "$(dirname "${found%%$'\n'*}")")
    merge "$top/$nsys_folder" "$home/$nsys_folder"
    for cupti in "$home/$nsys_folder"/libcupti.so.*; do
        version=${cupti##*.so.}
        ((${version%%.*} >= oldest_cuda)) || trim "$cupti"
    done
    # nsys writes its reports through an importer that lives among the GUI's files.
    for importer in "$top"/*/QdstrmImporter; do
        [[ ${importer%/*} == *"$host_end" ]] || continue
        merge "${importer%/*}" "$home/$(basename "${importer%/*}")"
        trim_gui "$home/$(basename "${importer%/*}")"
    done
}

trim_gui() {
    local needed library
    needed=$(ldd "$1/QdstrmImporter" || true)
    for library in "$1"/lib{Qt,NvQt,icu,exporter,parquet}*; do
        library=${library##*/}
        [[ $needed == *"${library%%.so*}.so"* ]] || trim "$1/$library"
    done
    trim "$1"/{Plugins,Mesa,resources,translations,libexec,*-ui,*-ui.bin,CrashReporter}
}

# It was called nv-nsight-cu-cli until 2020.
find_ncu() {
    find "$1" -path "*/target/linux-desktop-*-$ncu_end/*" \( -name ncu -o -name nv-nsight-cu-cli \) |
        sort | head -n 1
}

pick_ncu() {
    local home=$2 found target top
    unpack "$1"
    found=$(find_ncu "$unpacked")
    [[ -n $found ]] || fail "the locked ncu package holds no ncu for $MACHINE"
    target=${found%/*}
    top=${target%/target/*}
    if [[ ${ENVBUILD_FULL:-} == 1 ]]; then
        merge "$top" "$home"
    else
        merge "$target" "$home/target/${target##*/}"
        merge "$top/sections" "$home/sections"
    fi
}

pick_libraries() {
    local library
    unpack "$1"
    for library in "$unpacked"/lib/lib{dw,elf,cap,z,bz2,lzma,zstd}.so.*; do cp "$library" "$2/"; done
}

# The importer looks in its own folder first. NVIDIA's copy of a library stays, if there is one.
add_libraries() {
    local importer library
    for importer in "$ROOT"/profilers/nsys/*/QdstrmImporter; do
        for library in "$1"/*; do
            [[ -e ${importer%/*}/${library##*/} ]] || cp "$library" "${importer%/*}/"
        done
    done
}

if [[ -f $LAYER/nsys.list ]]; then
    mapfile -t files < <(listed nsys)
    prepare "$(this_recipe) $oldest_cuda" pick_nsys "${files[0]}"
    merge "${prepared[0]}" "$ROOT/profilers/nsys"
    launcher nsys "$ROOT/profilers/nsys/$nsys_folder/nsys"
    for file in "${files[@]:1}"; do
        prepare "$(this_recipe)" pick_libraries "$file"
        add_libraries "${prepared[0]}"
    done
fi
while IFS= read -r file; do
    prepare "$(this_recipe)" pick_ncu "$file"
    merge "${prepared[0]}" "$ROOT/profilers/ncu"
    launcher ncu "$(find_ncu "$ROOT/profilers/ncu")"
done < <(listed ncu)
