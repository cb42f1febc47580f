#!/usr/bin/env bash
# Installs GCC, binutils and the sysroot, under their plain names.
# Inputs: gcc.list.
# shellcheck source=recipes/lib.sh
source "$(dirname "$0")/lib.sh"

triple=$MACHINE-conda-linux-gnu
strip=$ROOT/gcc/bin/$triple-strip

slim() {
    # Objective-C, and what plugins for GCC and binutils are built with.
    trim "$1"/{libexec/gcc/*/*/cc1obj*,lib/{gcc/*/*/plugin/include,lib{bfd,opcodes}.a}}
    # Compiling needs a sysroot's headers and libraries, not its locales and programs.
    trim "$1/$triple"/sysroot/{sbin,usr/{bin,sbin,libexec,share,lib64/{locale,gconv}}}
    # Debug information is most of the size of the libraries that only the linker reads.
    [[ ${ENVBUILD_FULL:-} == 1 || $1 == "$ROOT/gcc" || ! -x $strip ]] ||
        find "$1" -type f '(' -name 'libstdc++*.a' -o -name 'libgcc*.a' -o -name 'lib*san.a' -o \
            -path "*/$triple/lib/libstdc++.so.*[0-9]" ')' \
            -exec "$strip" --strip-debug --enable-deterministic-archives {} +
}

# binutils comes first, to strip the compiler's libraries.
compiler='/(g(cc|xx)_|lib[a-z]+-devel_|libsanitizer-)[^/]*$'
mapfile -t packages < <(listed gcc | grep -Ev "$compiler")
conda_install "$ROOT/gcc" "${packages[@]}"
mapfile -t packages < <(listed gcc | grep -E "$compiler")
conda_install "$ROOT/gcc" "${packages[@]}"
share_runtime "$ROOT/gcc"
for program in "$ROOT/gcc/bin/$triple"-*; do
    name=${program##*/"$triple"-}
    ln -sf "$triple-$name" "$ROOT/gcc/bin/$name"
    expose "$ROOT/gcc/bin/$name"
done

# A site's library, such as its MPI, needs more of glibc than the sysroot has, and other libraries
# that this ld does not look for. The loader will find both. The system's own gcc and gfortran take
# ld from PATH, so that one is told too.
rm "$ROOT/bin/ld"
launcher ld "$ROOT/gcc/bin/ld" --allow-shlib-undefined
add_specs '*link:' '+ --allow-shlib-undefined'
