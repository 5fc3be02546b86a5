#!/bin/sh
# Builds rprof and the example, and profiles it. Arguments go to `rprof run`.
set -eu
cd "$(dirname "$0")/.."
rprof() { cargo run --release --locked --bin rprof -- "$@"; }

mkdir -p target/demo
rprof markers target/demo >/dev/null
${CC:-cc} -O3 -march=native -g -Itarget/demo examples/demo.c -o target/demo/demo
CARGO_TERM_QUIET=true rprof run -o target/demo/rprof.json "$@" -- target/demo/demo
