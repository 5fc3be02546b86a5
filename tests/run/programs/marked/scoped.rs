use std::hint::black_box;

fn add(times: u32) {
    for _ in 0..times {
        black_box(black_box(1.0f64) + 1.0);
    }
}

fn main() {
    // The name does not end at a NUL.
    let _region = rprof_markers::region(&"mainly"[..4]);
    add(1);
    let worker = std::thread::spawn(|| {
        rprof_markers::begin("part");
        add(10);
        rprof_markers::end("part");
    });
    worker.join().unwrap();
    println!("done");
}
