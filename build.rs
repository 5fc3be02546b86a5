#[path = "src/measure/regions/layout.rs"]
mod layout;

fn main() {
    println!("cargo::rerun-if-changed=src/measure/regions/requests.c");
    rprof_resident::build::runtime("src/measure/regions/runtime.c", &layout::c_header());
}
