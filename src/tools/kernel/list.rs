//! The kernels, and the variants and parameters of one.

use rprof_kernels::{KERNELS, Kernel, space};

use crate::report::Style;
use crate::report::style::{BOLD, PLAIN};
use crate::report::text::paragraph;

pub fn list(style: &Style) -> String {
    let line = |name: &str, summary: &str, size: &str| format!("{name:9}{summary:51}{size}");
    let mut text = style.paint(BOLD, &line("kernel", "", "default size")) + "\n";
    for kernel in KERNELS {
        let size = kernel.size();
        let size = format!("{} {}", size.default, size.unit);
        text += &(line(kernel.name(), kernel.summary(), &size) + "\n");
    }
    let next = "`rprof kernel NAME` profiles one, and --list gives its variants and parameters.";
    text + "\n" + &paragraph((PLAIN, ""), next, style)
}

pub fn describe(kernel: &dyn Kernel, style: &Style) -> String {
    let size = kernel.size();
    let about = format!(
        "{}. By default it runs --variant {} at --size {} ({}).",
        kernel.summary(),
        kernel.default_variant(),
        size.default,
        size.unit
    );
    let mut text = paragraph((BOLD, &format!("{}:", kernel.name())), &about, style);

    text += &format!(
        "\n{}\n",
        style.paint(BOLD, "variants, each on top of the one before")
    );
    text += &entry("naive", "the first value of every parameter", style);
    for step in kernel.ladder() {
        let changes = step.changes.iter().map(|(k, v)| format!("{k}={v}"));
        text += &entry(step.name, &Vec::from_iter(changes).join(" "), style);
    }
    text += &entry("tuned", "the same as the one before", style);

    text += &format!("\n{}\n", style.paint(BOLD, "parameters, for --set"));
    for parameter in space(kernel) {
        let about = format!("{}: {}", parameter.help, parameter.values.join(", "));
        text += &entry(parameter.name, &about, style);
    }
    text
}

fn entry(name: &str, text: &str, style: &Style) -> String {
    let lead = format!("  {name:18}");
    let indent = " ".repeat(lead.len());
    let options = textwrap::Options::new(style.columns())
        .initial_indent(&lead)
        .subsequent_indent(&indent);
    textwrap::fill(text, options) + "\n"
}
