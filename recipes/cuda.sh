#!/usr/bin/env bash
# Adds CUDA components to one classic toolkit folder: bin, include, lib64 and nvvm.
# Inputs: nvcc.list or cuda-libraries.list; conda packages, NVIDIA's archives or wheels, or a runfile.
# Arguments: the components to take from a runfile. Only the full toolkit has those after --full.
# shellcheck source=recipes/lib.sh
source "$(dirname "$0")/lib.sh"

cuda=$ROOT/cuda components=("$@")

# add_component FOLDER TOOLKIT
add_component() {
    local top=$1 target=$1 cuda=$2 folder
    # Where there is a targets folder, the top's include and lib only hold links into it.
    folder=$top/targets/${MACHINE/aarch64/sbsa}-linux
    [[ ! -d $folder ]] || target=$folder
    merge "$top/bin" "$cuda/bin"
    merge "$top/nvvm" "$cuda/nvvm"
    for folder in "$target" "$top/extras/CUPTI"; do
        merge "$folder/include" "$cuda/include"
        # conda-forge keeps those links in a package of their own.
        [[ -n $(find "$folder/lib" -lname '*../targets/*' 2>/dev/null) ]] ||
            merge "$folder/lib" "$cuda/lib64"
        merge "$folder/lib64" "$cuda/lib64"
    done
}

# Each origin's profile points at that origin's own layout. This one also finds our GCC first,
# so that nvcc takes it even when no variable is set.
write_profile() {
    rm -f "$cuda/bin/nvcc.profile"
    # Only CUDA 13 has the cccl folder, and CMake fails on an include path that is missing.
    local unwanted='/cccl/d'
    [[ ! -d $cuda/include/cccl ]] || unwanted=
    sed "$unwanted" "$RECIPES/nvcc.profile" >"$cuda/bin/nvcc.profile"
}

pick_components() {
    local component library
    unpack "$1"
    if [[ $1 == *.run ]]; then
        for component in "${components[@]}"; do
            [[ $component != --full || ${ENVBUILD_FULL:-} == 1 ]] || break
            add_component "$unpacked/builds/$component" "$2"
        done
    elif [[ $1 == *.whl ]]; then
        for component in "$unpacked"/nvidia/*/; do add_component "${component%/}" "$2"; done
        # A wheel cannot hold the links that -l looks for.
        for library in "$2"/lib64/*.so.*; do
            [[ -e ${library%.so.*}.so ]] || ln -s "${library##*/}" "${library%.so.*}.so"
        done
    else
        add_component "$unpacked" "$2"
    fi
    # NVIDIA's launchers look for folders that are not here; other layers supply those tools.
    rm -f "$2"/bin/{nsys*,nsight*,ncu*,nv-nsight*,nvvp,computeprof,cuda-gdb*,cuda-uninstaller}
    rm -rf "$2/lib64/pkgconfig"
}

mapfile -t files < <(listed nvcc && listed cuda-libraries)
prepare "$(this_recipe) $*" pick_components "${files[@]}"
for folder in "${prepared[@]}"; do merge "$folder" "$cuda"; done

if [[ -f $LAYER/nvcc.list ]]; then
    [[ -x $cuda/bin/nvcc ]] || fail "the locked CUDA files hold no bin/nvcc"
    write_profile
fi
