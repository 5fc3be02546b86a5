// Finds room for labels. Each is treated as a chain of discs, which is the same at any angle.

class Labels {
  static RADIUS = 7;

  constructor(frame) {
    this.frame = frame;
    this.discs = [];
    this.elements = [];
    this.ruler = document.createElement("canvas").getContext("2d");
  }

  take(x, y) {
    this.discs.push([x, y]);
  }

  halfWidth(text, size) {
    this.ruler.font = `${size}px ${getComputedStyle(byId("plot")).fontFamily}`;
    return this.ruler.measureText(text).width / 2;
  }

  isFree([x, y]) {
    const { left, right, top, bottom } = this.frame;
    const r = Labels.RADIUS;
    const isInside = x > left + r && x < right - r && y > top + r && y < bottom - r;
    return isInside && this.discs.every(([a, b]) => Math.hypot(a - x, b - y) >= 2 * r);
  }

  // Writes the text at the first of the centres that is free, if any is.
  write(text, classes, half, angle, centres) {
    const reach = Math.max(half - 3, 0);
    const steps = Math.ceil(reach / 2.5) || 1;
    const offsets = Array.from({ length: steps + 1 }, (_, step) => reach * ((2 * step) / steps - 1));
    for (const [x, y] of centres) {
      const chain = offsets.map((it) => [x + it * Math.cos(angle), y + it * Math.sin(angle)]);
      if (chain.every((disc) => this.isFree(disc))) {
        this.discs.push(...chain);
        const transform = `translate(${x} ${y}) rotate(${(angle * 180) / Math.PI})`;
        this.elements.push(svg("text", { class: `label ${classes}`, transform }, text));
        return;
      }
    }
  }

  besideLine(text, classes, [x1, y1], [x2, y2]) {
    const half = this.halfWidth(text, classes.includes("small") ? 10.5 : 12);
    const angle = Math.atan2(y2 - y1, x2 - x1);
    const [cos, sin] = [Math.cos(angle), Math.sin(angle)];
    // A slope ends at the compute roof, which its label must stay under.
    const last = Math.hypot(x2 - x1, y2 - y1) - half - (y1 === y2 ? 12 : 30);
    const centres = [];
    for (const side of [9, -9]) {
      for (let along = last; along > half; along -= 8) {
        centres.push([x1 + along * cos + side * sin, y1 + along * sin - side * cos]);
      }
    }
    // A wall is named at its foot, away from the roofs.
    this.write(text, classes, half, angle, x1 === x2 ? centres.reverse() : centres);
  }

  besideDot(text, [x, y]) {
    const half = this.halfWidth(text, 12);
    const aside = half + 12;
    const offsets = [[aside, 0], [-aside, 0], [0, 16], [0, -16], [half, 16], [-half, 16], [half, -16], [-half, -16]];
    this.write(text, "", half, 0, offsets.map(([dx, dy]) => [x + dx, y + dy]));
  }
}

