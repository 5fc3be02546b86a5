#[path = "src/measure/regions/layout.rs"]
mod layout;

use std::fs;

use rprof_resident::build::{library, out_dir, runtime};

fn main() {
    println!("cargo::rerun-if-changed=src/measure/regions/requests.c");
    println!("cargo::rerun-if-changed=src/measure/regions/operations.h");
    runtime("src/measure/regions/runtime.c", &layout::c_header());

    // The libraries for other tools' markers connect to rprof as any marked program does.
    fs::write(out_dir().join("rprof.h"), rprof_markers::HEADER).expect("OUT_DIR is writable");
    let blank_soname = "?".repeat(255);
    println!("cargo::rustc-env=RPROF_BLANK_SONAME={blank_soname}");
    let soname = format!("-Wl,-soname,{blank_soname}");
    let preload = "src/measure/regions/foreign/preload.c";
    library(preload, "preload.so", &[]);
    library(preload, "stand-in.so", &["-DSTAND_IN", &soname]);
    // Where there is no C library to lend, `dlopen` must fail, and not a later call.
    let collector = "src/measure/regions/foreign/itt.c";
    library(collector, "itt.so", &["-Wl,-z,now"]);
    println!("cargo::rerun-if-changed=src/measure/regions/foreign/standalone.h");
    library(
        collector,
        "itt-standalone.so",
        &["-DSTANDALONE", "-Wl,--no-undefined"],
    );
}
