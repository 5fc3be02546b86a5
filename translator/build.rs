#[path = "src/layout.rs"]
mod layout;

fn main() {
    rprof_resident::build::runtime("runtime/runtime.c", &layout::c_header());
}
