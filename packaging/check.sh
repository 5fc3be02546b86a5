#!/usr/bin/env bash
# Installs rprof in each way that docs/install.md gives, and uses each copy outside the checkout.
# It takes minutes, so the tests leave it out. Nothing is installed outside a temporary directory.
set -euo pipefail

usage="usage: $0 [--profile NAME] [--binary FILE] [git] [crates] [dist]
  --profile NAME  build with this cargo profile [default: release]
  --binary FILE   for dist, pack this static rprof instead of building one
  git             cargo install from the last commit, by a file:// URL
  crates          cargo install from what cargo package makes
  dist            the tarball and the .deb"
root=$(cd "$(dirname "$0")/.." && pwd)
# The builds share it, so that each dependency is compiled once.
CARGO_TARGET_DIR=$(realpath -m "${CARGO_TARGET_DIR:-$root/target}")
export CARGO_TARGET_DIR
profile=release binary=() ways=()

fail() {
    echo "$2" >&2
    exit "$1"
}

while (($#)); do
    case $1 in
    --profile) profile=${2:?$usage} && shift ;;
    --binary) binary=(--binary "$(realpath -e "${2:?$usage}")") && shift ;;
    git | crates | dist) ways+=("$1") ;;
    -h | --help) fail 0 "$usage" ;;
    *) fail 2 "$usage" ;;
    esac
    shift
done
((${#ways[@]})) || ways=(git crates dist)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'echo "FAILED at line $LINENO: $BASH_COMMAND" >&2' ERR
set -o errtrace

cat >"$work/sum.c" <<'END'
#include "rprof.h"
int main(void) {
    volatile double sum = 0;
    rprof_begin("sum");
    for (int step = 0; step < 1000000; step++) sum += 1;
    rprof_end("sum");
}
END

# Does the main job with the only program under a prefix, and with no file but those that it writes.
use() {
    local rprof=$1/bin/rprof
    [[ $(ls "$1/bin") == rprof ]]
    cd "$(mktemp -d -p "$work")"
    "$rprof" markers markers >/dev/null
    cc -O2 -Imarkers "$work/sum.c" -o sum
    env -i XDG_CACHE_HOME="$PWD" "$rprof" run --backend instrument -- ./sum 2>report || fail 1 "$(<report)"
    grep -q '"flops": 1000000,' rprof.json
    grep -q '^1 sum ' report
    "$rprof" report rprof.json -o plot.png
    [[ $(head -c4 plot.png | tail -c3) == PNG ]]
    echo "ok: $2"
}

# Cargo takes its git checkouts never to change, so it would mix up builds of different commits.
forget_own_builds() {
    cargo clean --manifest-path "$root/Cargo.toml" --profile "$profile" \
        --package=rprof-{cli,gpu,kernels,machine,markers,probes,process,resident,translator}
}

check_git() {
    cd "$work"
    forget_own_builds
    cargo install --locked --profile "$profile" --root "$work/git" --git "file://$root"
    forget_own_builds
    use "$work/git" "cargo install --git"
}

# Until its libraries are published, the command's crate must be pointed at theirs.
check_crates() {
    local sources=$work/sources crate
    cd "$root"
    rm -rf "$CARGO_TARGET_DIR/package"
    cargo package --locked --workspace --no-verify --allow-dirty
    mkdir -p "$sources/.cargo"
    echo '[patch.crates-io]' >"$sources/.cargo/config.toml"
    for crate in "$CARGO_TARGET_DIR"/package/*.crate; do
        tar -xmzf "$crate" -C "$sources"
        crate=$(basename "$crate" .crate)
        [[ $crate == rprof-cli-* ]] ||
            echo "${crate%-*}.path = '$sources/$crate'" >>"$sources/.cargo/config.toml"
    done
    cd "$sources"/rprof-cli-*
    cargo update --workspace
    cargo install --locked --profile "$profile" --root "$work/crates" --path .
    rm -rf "$sources"
    use "$work/crates" "cargo package"
}

check_contents() {
    local share=$1/share command commands
    [[ $(readelf --program-headers "$1/bin/rprof") != *INTERP* ]]
    commands=$("$1/bin/rprof" --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]\+\) .*/\1/p' | grep -vx help)
    for command in $commands markers.3; do
        compgen -G "$share/man/man?/rprof-$command*" >/dev/null
    done
    # shellcheck disable=SC2016 # The inner shell expands these.
    bash -c '. "$1"; COMP_WORDS=(rprof mer) COMP_CWORD=1; _rprof rprof mer rprof; [[ $COMPREPLY == merge ]]' \
        bash "$share/bash-completion/completions/rprof"
    cc -fsyntax-only -I"$1/include" "$work/sum.c"
    ls "$share"/{zsh/vendor-completions/_rprof,fish/vendor_completions.d/rprof.fish} \
        "$share"/rprof/markers/rprof.f90 "$share"/doc/rprof/LICENSE-{MIT,APACHE,DejaVu} >/dev/null
    grep -q '^======== iced-x86 ' "$share/doc/rprof/LICENSE-THIRD-PARTY"
}

check_dist() {
    "$root/packaging/dist.sh" --profile "$profile" "${binary[@]}" --out "$work/dist"
    mkdir -p "$work/tarball" "$work/deb/var/lib/dpkg"
    tar -xzf "$work"/dist/*.tar.gz -C "$work/tarball" --strip-components=1
    check_contents "$work/tarball"
    use "$work/tarball" "the tarball"
    PATH=$PATH:/usr/sbin:/sbin dpkg --root="$work/deb" --log=/dev/null --force-not-root \
        --install "$work"/dist/*.deb
    check_contents "$work/deb/usr"
    use "$work/deb/usr" "the .deb"
}

for way in "${ways[@]}"; do "check_$way"; done
