#[path = "src/measure/regions/layout.rs"]
mod layout;

fn main() {
    rprof_resident::build::runtime("src/measure/regions/runtime.c", &layout::c_header());
}
