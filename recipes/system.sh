#!/usr/bin/env bash
# Adds to an image what programs expect of a system. Whatever the base has of its own stays.
# Inputs: rdma.list, which an older lock lacks.
# shellcheck source=recipes/lib.sh
source "$(dirname "$0")/lib.sh"

# supply PATH TARGET
supply() {
    [[ -e $1 || -L $1 || ! -e $2 ]] || { mkdir -p "${1%/*}" && ln -s "$2" "$1"; }
}

slim() {
    trim "$1"/{etc/{init.d,modprobe.d,udev},include,lib/{*.a,pkgconfig,python3*,systemd,udev}}
    trim "$1"/{libexec,sbin,share}
}

supply /usr/local/cuda "$ROOT/cuda"
[[ -e /etc/pki/tls/certs/ca-bundle.crt ]] ||
    supply /etc/ssl/certs/ca-certificates.crt "$ROOT/python/ssl/cacert.pem"

if [[ -f $LAYER/rdma.list ]]; then
    mapfile -t packages < <(listed rdma)
    conda_install "$ROOT/rdma" "${packages[@]}"
    expose "$ROOT/rdma/bin/ibv_devinfo"
    # Last in the loader's cache, so that a site's own libraries win, from apt or from a mount.
    PATH+=:/usr/sbin:/sbin
    if [[ $(ldconfig -p) != *libibverbs.so.1* ]]; then
        mkdir -p /etc/ld.so.conf.d
        echo "$ROOT/rdma/lib" >/etc/ld.so.conf.d/zz-envbuild-rdma.conf
        ldconfig -X
        rm -f /var/cache/ldconfig/aux-cache
    fi
fi
