//! SVG and PNG, read back with an SVG renderer.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use resvg::tiny_skia::{Pixmap, Point, Rect, Transform};
use resvg::usvg::roxmltree::Document;
use resvg::usvg::{self, Font, FontData, FontKey, FontResolver, Node};
use rprof::model::{Analyser, Ceiling, Roof, Wall};
use rprof::profile::{Level, Profile, Row, Source};
use rprof::report::{Chart, Selection, View, terminal};

use crate::{PLAIN, assert_contains, fixture, row};

struct DejaVu;

impl FontResolver for DejaVu {
    fn select_font(&self, _: &Font) -> Option<FontKey> {
        Some(FontKey(0))
    }

    fn select_fallback(&self, _: char, _: &Font, _: &[FontKey]) -> Option<FontKey> {
        None
    }

    fn load(&self, _: FontKey) -> Option<FontData> {
        let font = include_bytes!("../../src/report/plot/picture/DejaVuSans-subset.ttf");
        Some(FontData::new(font, 0))
    }
}

/// A text, the box round its glyphs, and where that box is put.
struct Label(String, Rect, Transform);

impl Label {
    fn all(group: &usvg::Group, found: &mut Vec<Self>) {
        for node in group.children() {
            match node {
                Node::Group(group) => Self::all(group, found),
                Node::Text(text) => found.push(Self(
                    text.chunks().iter().map(|chunk| chunk.text()).collect(),
                    text.flattened().bounding_box().unwrap(),
                    text.abs_transform(),
                )),
                _ => {}
            }
        }
    }

    /// Points along its top, middle and bottom, in the space that `then` leads to.
    fn points(&self, then: Transform) -> Vec<Point> {
        let Self(_, ink, transform) = self;
        let xs = (0..=40).map(|step| ink.left() + ink.width() * step as f32 / 40.0);
        let ys = [0.0, 0.5, 1.0].map(|share| ink.top() + ink.height() * share);
        let mut points: Vec<_> = xs.flat_map(|x| ys.map(|y| Point::from_xy(x, y))).collect();
        transform.post_concat(then).map_points(&mut points);
        points
    }

    fn enters(&self, other: &Self) -> bool {
        let is_near = (self.2.tx - other.2.tx).hypot(self.2.ty - other.2.ty)
            < self.1.width() + other.1.width() + 20.0;
        is_near
            && self
                .points(other.2.invert().unwrap())
                .iter()
                .any(|point| holds(other.1, point))
    }
}

fn holds(rect: Rect, point: &Point) -> bool {
    (rect.left()..rect.right()).contains(&point.x) && (rect.top()..rect.bottom()).contains(&point.y)
}

pub fn texts(svg: &str) -> Vec<String> {
    let document = Document::parse(svg).unwrap();
    let texts = document
        .descendants()
        .filter(|node| node.has_tag_name("text"));
    texts
        .map(|node| node.text().unwrap_or_default().into())
        .collect()
}

/// The tooltip of each dot.
pub fn dots(svg: &str) -> Vec<String> {
    let document = Document::parse(svg).unwrap();
    let titles = document
        .descendants()
        .filter(|node| node.has_tag_name("title"))
        .skip(1);
    titles.map(|node| node.text().unwrap().into()).collect()
}

fn named(name: &str, row: Row) -> Row {
    Row {
        id: name.into(),
        name: name.into(),
        ..row
    }
}

fn wall(name: &'static str, intensity: f64) -> Wall {
    Wall {
        level: Level::Dram,
        name,
        bytes: 1e9 / intensity,
        intensity: Some(intensity),
    }
}

fn ceiling(roof: Roof, name: &str, rate: f64) -> Ceiling {
    Ceiling {
        roof,
        name: name.into(),
        rate,
        seconds: 1.0,
        evidence: String::new(),
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 60,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn labels_never_overlap_or_leave_the_picture_or_go_unsaid(
        places in prop::collection::vec(("[a-zW_]{1,18}", -1.0..1.0, -1.0..1.0f64), 1..25),
        spread in select(&[0.0, 0.1, 1.0, 4.0][..]),
        rates in prop::collection::vec((any::<bool>(), 2.0..40.0), 0..9),
        walls in prop::collection::vec(0.2..3.0, 0..5),
        view in select(&[View::Bound, View::Hierarchical, View::CacheAware][..]),
    ) {
        let profile = fixture("regions");
        let rows: Vec<_> = places.iter().enumerate().map(|(index, (name, x, y))| {
            let [gflop, gbytes] = [y, x].map(|log| 3.0 * 10f64.powf(log * spread));
            named(&format!("{name}{index}"), row(gflop, [3.0, 2.0, 1.5, 1.0].map(|it| it * gbytes)))
        }).collect();
        let mut analysis = Analyser::new(&profile).analyse(&rows[0]);
        analysis.ceilings = rates.iter().map(|&(is_flat, rate)| match is_flat {
            true => ceiling(Roof::Compute, "scalar, no FMA", rate),
            false => ceiling(Roof::Bandwidth(Level::Dram), "strided", rate),
        }).collect();
        analysis.walls = walls.iter().map(|&intensity| wall("write-allocate", intensity)).collect();
        let mut chart = Chart::path(&profile.machine, &rows);
        (chart.view, chart.focus, chart.title) = (view, Some((0, analysis)), "W".repeat(90));

        let resolvers = usvg::Resolvers { font: &DejaVu, ..Default::default() };
        let tree = usvg::Tree::from_str(&chart.svg(), &Default::default(), &resolvers).unwrap();
        let mut labels = Vec::new();
        Label::all(tree.root(), &mut labels);
        let page = tree.size().to_rect(0.0, 0.0).unwrap();
        for (index, label) in labels.iter().enumerate() {
            let is_inside = label.points(Transform::identity()).iter().all(|point| holds(page, point));
            prop_assert!(is_inside, "{} leaves the picture", label.0);
            for other in &labels[..index] {
                prop_assert!(!label.enters(other) && !other.enters(label), "{} is on {}", label.0, other.0);
            }
        }
        let wanted = rows.iter().map(|row| row.name.as_str()).chain(["f64 49.0", "DRAM 22.0"]);
        let all_text = labels.iter().map(|label| label.0.as_str()).collect::<Vec<_>>().join(" ");
        for name in wanted {
            prop_assert!(all_text.contains(name), "{name} is nowhere");
        }
    }
}

#[test]
fn a_dot_lies_at_the_ticks_for_its_intensity_and_rate() {
    let profile = fixture("regions");
    let svg = Chart::new(&profile.machine, [&row(10.0, [10.0; 4])]).svg();
    let document = Document::parse(&svg).unwrap();
    let tick = |label: &str| -> Vec<Vec<f64>> {
        let texts = document
            .descendants()
            .filter(|node| node.is_element() && node.text() == Some(label));
        let numbers = |transform: &str| {
            transform
                .split(['(', ' ', ')'])
                .flat_map(str::parse)
                .collect()
        };
        texts
            .map(|node| numbers(node.attribute("transform").unwrap()))
            .collect()
    };
    let dot = document
        .descendants()
        .find(|node| node.has_tag_name("circle"))
        .unwrap();
    let [x, y] = ["cx", "cy"].map(|name| dot.attribute(name).unwrap().parse::<f64>().unwrap());
    assert!(tick("1").iter().any(|at| (at[0] - x).abs() < 0.2));
    // A text is placed by its baseline, under 4 pixels below its middle.
    assert!(tick("10").iter().any(|at| (at[1] - 3.7 - y).abs() < 0.3));
}

#[test]
fn each_view_places_dots_at_its_levels() {
    let (profile, row) = (fixture("regions"), row(4.0, [40.0, 20.0, 16.0, 8.0]));
    let intensities = |view| {
        let mut chart = Chart::new(&profile.machine, [&row]);
        chart.view = view;
        let mut dots = dots(&chart.svg());
        dots.sort();
        dots.join("; ").replace("kernel: 4.00 GFLOP/s, ", "")
    };
    assert_eq!(intensities(View::Bound), "0.500 FLOP/B at DRAM");
    assert_eq!(intensities(View::CacheAware), "0.100 FLOP/B at L1");
    assert_eq!(
        intensities(View::Hierarchical),
        "0.100 FLOP/B at L1; 0.200 FLOP/B at L2; 0.250 FLOP/B at L3; 0.500 FLOP/B at DRAM"
    );
}

#[test]
fn an_intensity_that_is_only_a_limit_is_drawn_as_one() {
    let (profile, mut row) = (fixture("regions"), row(4.0, [40.0, 20.0, 16.0, 8.0]));
    row.traffic_mut(Level::L2).set_source(Source::Estimated);
    row.traffic_mut(Level::Dram).set_error(1.0);
    let mut chart = Chart::new(&profile.machine, [&row]);
    chart.view = View::Hierarchical;
    let svg = chart.svg();
    assert_contains(&svg, "under 0.200 FLOP/B at L2");
    assert_contains(&svg, "over 0.250 FLOP/B at DRAM");
    assert_contains(&svg, "only a limit");
}

#[test]
fn ceilings_and_distinct_walls_are_labelled() {
    let (profile, row) = (fixture("regions"), row(1.0, [4.0; 4]));
    let mut analysis = Analyser::new(&profile).analyse(&row);
    analysis.ceilings = vec![ceiling(Roof::Compute, "scalar", 6.0)];
    analysis.walls = vec![
        wall("compulsory", 1.0),
        wall("allocate", 0.99),
        wall("capacity", 0.25),
    ];
    let mut chart = Chart::new(&profile.machine, [&row]);
    chart.focus = Some((0, analysis));
    let texts = texts(&chart.svg());
    let has = |label: &str| texts.iter().any(|text| text == label);
    assert!(
        has("scalar 6.00") && has("compulsory") && has("capacity") && has("ceilings of kernel")
    );
    assert!(!has("allocate"));
}

#[test]
fn the_longest_row_is_explained_unless_another_is_named() {
    let profile = fixture("regions");
    let explained = |name: Option<&str>| {
        let chart = Chart::of(
            &profile,
            &Selection {
                explain: name.map(Into::into),
                ..Selection::default()
            },
        );
        chart.rows[chart.focus.unwrap().0].name.clone()
    };
    assert_eq!(
        [explained(None), explained(Some("axpy"))],
        ["stencil", "axpy"]
    );
}

#[test]
fn a_saved_path_joins_thread_counts_in_one_plot() {
    let step = |name, threads| Row {
        threads: Some(threads),
        ..named(name, row(threads.into(), [11.0; 4]))
    };
    let profile = Profile {
        regions: vec![step("one", 1), step("two", 2)],
        paths: vec![vec!["one".into(), "gone".into(), "two".into()]],
        ..fixture("regions")
    };
    let report = terminal(&profile, &PLAIN);
    assert_contains(&report, "GFLOP/s with 1 to 2 threads");
    assert_contains(&report, "path: one → two");
    let texts = texts(&Chart::of(&profile, &Selection::default()).svg()).join("; ");
    for label in ["DRAM 40.0 GB/s", "DRAM 22.0, 1 thread", "next step"] {
        assert_contains(&texts, label);
    }
}

#[test]
fn a_png_has_its_text_without_any_installed_font() {
    let profile = fixture("regions");
    let mut chart = Chart::new(&profile.machine, &profile.regions);
    chart.title = "Title".into();
    let picture = Pixmap::decode_png(&chart.png().unwrap()).unwrap();
    assert_eq!(picture.width(), 2160);
    let above_the_plot = &picture.pixels()[..2160 * 90];
    assert!(
        above_the_plot
            .iter()
            .filter(|pixel| pixel.red() < 128)
            .count()
            > 300
    );
}

#[test]
fn a_picture_says_that_its_run_was_cut_short() {
    let texts = texts(&Chart::of(&fixture("awkward"), &Selection::default()).svg()).join(" ");
    for note in [
        "failed: exit status 139",
        "partial:",
        "window:",
        "not plotted: sleep",
    ] {
        assert_contains(&texts, note);
    }
}
