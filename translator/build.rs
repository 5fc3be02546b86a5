#[path = "src/layout.rs"]
mod layout;

fn main() {
    println!("cargo::rerun-if-changed=runtime");
    rprof_resident::build::runtime("runtime/runtime.c", &layout::c_header());
}
