#!/usr/bin/env bash
# Makes a tarball and a .deb that hold a static rprof, its manual, completions, markers and licences.
set -euo pipefail
umask 022

usage="usage: $0 [--profile NAME | --binary FILE] [--out DIR]
  --profile NAME  build with this cargo profile [default: release]
  --binary FILE   pack this static rprof instead of building one
  --out DIR       where to put the packages [default: target/dist]"
root=$(cd "$(dirname "$0")/.." && pwd)
target=$(realpath -m "${CARGO_TARGET_DIR:-$root/target}")
profile=release binary='' out=$target/dist

fail() {
    echo "$2" >&2
    exit "$1"
}

while (($#)); do
    case $1 in
    --profile) profile=${2:?$usage} ;;
    --binary) binary=$(realpath -e "${2:?$usage}") ;;
    --out) out=$(realpath -m "${2:?$usage}") ;;
    -h | --help) fail 0 "$usage" ;;
    *) fail 2 "$usage" ;;
    esac
    shift 2
done
cd "$root"

# Only the last step links, so the libraries of an ordinary build are reused.
build() {
    cargo rustc --locked --profile "$profile" --target-dir "$target" --bin rprof -- \
        -C target-feature=+crt-static
    binary=$target/${profile/#dev/debug}/rprof
}

# A static binary holds the code of the C library, of Rust's and of every crate.
third_party_licences() {
    local name version terms file
    cargo tree --locked --edges normal,no-proc-macro --prefix none --format '{p}|{l}' |
        sed -n 's/^\([^ ]*\) v\([^ |]*\)|\([^*]*\)$/\1 \2 \3/p' | sort -u |
        while read -r name version terms; do
            printf '\n======== %s %s: %s\n\n' "$name" "$version" "$terms"
            find "${CARGO_HOME:-$HOME/.cargo}"/registry/src/*/"$name-$version" -type f \
                \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' \) -exec cat {} +
            # A few crates ship no text, and name their authors only here.
            grep -hE '^(authors = .*"|repository = )' \
                "${CARGO_HOME:-$HOME/.cargo}"/registry/src/*/"$name-$version"/Cargo.toml.orig || true
        done
    printf '\n======== The Rust standard library: MIT OR Apache-2.0\n'
    printf '\n======== %s: LGPL-2.1-or-later\n\n' "$(getconf GNU_LIBC_VERSION)"
    for file in /usr/share/doc/libc6/copyright /usr/share/common-licenses/LGPL-2.1 \
        /usr/share/licenses/glibc/*; do
        if [[ -f $file ]]; then cat "$file"; fi
    done
}

# Lays out a prefix, such as /usr.
install_into() {
    local share=$1/share
    install -D --strip "$binary" "$1/bin/rprof"
    install -Dm644 -t "$share/man/man1" man/*.1
    install -Dm644 -t "$share/man/man3" man/*.3
    mkdir -p "$share"/{bash-completion/completions,zsh/vendor-completions,fish/vendor_completions.d}
    "$binary" completions bash >"$share/bash-completion/completions/rprof"
    "$binary" completions zsh >"$share/zsh/vendor-completions/_rprof"
    "$binary" completions fish >"$share/fish/vendor_completions.d/rprof.fish"
    "$binary" markers "$share/rprof/markers" >/dev/null
    install -Dm644 -t "$1/include" "$share/rprof/markers/rprof.h"
    install -Dm644 -t "$share/doc/rprof" README.md LICENSE-* src/report/plot/picture/LICENSE-DejaVu
    install -D -t "$share/doc/rprof/examples" examples/job.sh
    cp -r docs "$share/doc/rprof"
    third_party_licences >"$share/doc/rprof/LICENSE-THIRD-PARTY"
}

make_deb() {
    local package=$stage/deb architecture
    architecture=$(dpkg --print-architecture)
    mkdir -p "$package/DEBIAN"
    cp -r "$stage/$name" "$package/usr"
    gzip -9n "$package"/usr/share/man/man*/*
    cat LICENSE-MIT LICENSE-APACHE >"$package/usr/share/doc/rprof/copyright"
    cat >"$package/DEBIAN/control" <<END
Package: rprof
Version: $version
Architecture: $architecture
Maintainer: ${DEB_MAINTAINER:-The rprof project}
Installed-Size: $(du -sk "$package/usr" | cut -f1)
Section: devel
Priority: optional
Description: roofline profiler that needs neither root nor hardware counters
 Measures the floating-point work, memory traffic and time of a program's
 regions, functions and loops, and places them on this machine's roofline.
END
    dpkg-deb --root-owner-group -Zxz --build "$package" "$out/rprof_${version}_$architecture.deb" >/dev/null
    echo "$out/rprof_${version}_$architecture.deb"
}

[[ $binary ]] || build
headers=$(readelf --program-headers "$binary")
[[ $headers != *INTERP* ]] || fail 1 "$binary is not static. Leave out --binary to build one that is."
version=$("$binary" --version | cut -d' ' -f2)
name=rprof-$version-$(uname -m)-linux
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir -p "$out"

install_into "$stage/$name"
tar -C "$stage" --sort=name --owner=0 --group=0 --numeric-owner -czf "$out/$name.tar.gz" "$name"
echo "$out/$name.tar.gz"
if command -v dpkg-deb >/dev/null; then
    make_deb
else
    echo "No .deb was made, as dpkg-deb is not installed." >&2
fi
