// Finds room for labels, clear of lines, dots and each other.

/** A rectangle at any angle. A line is a thin one. */
class Box {
  /** @param {Xy} centre @param {Xy} half of its length and of its height */
  constructor(centre, half, angle = 0) {
    this.centre = centre;
    this.half = half;
    /** @type {Xy[]} */
    this.axes = [[Math.cos(angle), Math.sin(angle)], [-Math.sin(angle), Math.cos(angle)]];
  }

  /** @param {Xy} from @param {Xy} to */
  static ofLine([x1, y1], [x2, y2]) {
    return new Box([(x1 + x2) / 2, (y1 + y2) / 2], [Math.hypot(x2 - x1, y2 - y1) / 2, 1], Math.atan2(y2 - y1, x2 - x1));
  }

  /** How far it extends from its centre in a direction. @param {Xy} direction */
  reach([x, y]) {
    const [along, across] = this.axes;
    return this.half[0] * Math.abs(along[0] * x + along[1] * y) + this.half[1] * Math.abs(across[0] * x + across[1] * y);
  }

  /** Two rectangles are apart if the axis of either separates them. @param {Box} other */
  meets(other) {
    const [dx, dy] = [other.centre[0] - this.centre[0], other.centre[1] - this.centre[1]];
    const farthest = this.half[0] + this.half[1] + other.half[0] + other.half[1];
    if (dx * dx + dy * dy > farthest * farthest) return false;
    /** @param {Xy} axis */
    const overlaps = (axis) => Math.abs(dx * axis[0] + dy * axis[1]) < this.reach(axis) + other.reach(axis);
    return this.axes.every(overlaps) && other.axes.every(overlaps);
  }
}

const ruler = /** @type {CanvasRenderingContext2D} */ (document.createElement("canvas").getContext("2d"));

class Labels {
  static HALF_HEIGHT = 8;

  /** @param {Frame} frame */
  constructor(frame) {
    this.frame = frame;
    /** @type {Box[]} */
    this.taken = [];
    /** @type {Element[]} */
    this.elements = [];
    /** Those of `taken` that are labels. @type {Box[]} */
    this.texts = [];
    ruler.font = `12px ${getComputedStyle(byId("plot")).fontFamily}`;
  }

  /** @param {Box} box */
  isFree(box) {
    const { left, right, top, bottom } = this.frame;
    const [[x, y], wide, high] = [box.centre, box.reach([1, 0]), box.reach([0, 1])];
    const isInside = x - wide > left && x + wide < right && y - high > top - 6 && y + high < bottom;
    return isInside && !this.taken.some((other) => box.meets(other));
  }

  /**
   * Writes the text at the first free centre, and returns that.
   * @param {string} text @param {Attributes} attributes @param {(half: number) => Xy[]} centres for half its width
   */
  write(text, attributes, centres, angle = 0) {
    const half = ruler.measureText(text).width / 2 + 2;
    /** @param {Xy} centre */
    const box = (centre) => new Box(centre, [half, Labels.HALF_HEIGHT], angle);
    const centre = centres(half).find((it) => this.isFree(box(it)));
    if (!centre) return undefined;
    this.taken.push(box(centre));
    this.texts.push(box(centre));
    this.elements.push(textAt(text, centre, attributes, (angle * 180) / Math.PI));
    return { centre, half };
  }

  /** @param {string} text @param {string} classes @param {Xy[]} ends */
  besideLine(text, classes, [[x1, y1], [x2, y2]]) {
    const angle = Math.atan2(y2 - y1, x2 - x1);
    const [cos, sin, length] = [Math.cos(angle), Math.sin(angle), Math.hypot(x2 - x1, y2 - y1)];
    /** @param {number} half @returns {Xy[]} */
    const centres = (half) => [10, -10].flatMap((side) =>
      Array.from({ length: (length - 2 * half) / 10 }, (_, step) => {
        // A flat line is named at its right end, and the others at their feet, away from the ridges.
        const along = y1 === y2 ? length - half - 4 - 10 * step : half + 4 + 10 * step;
        return /** @type {Xy} */ ([x1 + along * cos + side * sin, y1 + along * sin - side * cos]);
      }));
    return this.write(text, { class: `label ${classes}` }, centres, angle);
  }

  /** A label that cannot touch its dot gets a line to it. @param {Row} row @param {Xy} at */
  besideDot(row, [x, y]) {
    const NEAR = 11;
    const directions = [[1, 0], [-1, 0], [1, 1], [-1, -1], [0, 1], [0, -1], [1, -1], [-1, 1]];
    /** The point of a label that is nearest to the dot. @param {Xy} centre @param {number} half @returns {Xy} */
    const nearest = ([left, top], half) => [clamp(x, left - half, left + half), clamp(y, top - 7, top + 7)];
    const { left, right } = this.frame;
    /** @param {number} half */
    const centres = (half) => [NEAR, 22, 36, 52, 70, 90]
      .flatMap((gap) => directions.map(([dx, dy]) =>
        /** @type {Xy} */ ([clamp(x + dx * (half + gap), left + half + 1, right - half - 1), y + dy * (gap + 6)])))
      .filter((centre) => !this.texts.some((text) => text.meets(Box.ofLine([x, y], nearest(centre, half)))));
    const classes = row === chosen() ? "label name chosen" : "label name";
    const [attributes, words] = [{ class: classes, "data-row": row.index }, wordsOf(row.label)];
    // A phone's plot may have room for no whole name, and the table has this one's.
    const short = (row === chosen() || right - left < 400) && words.length > 2 && `${words[0]}…${words.at(-1)}`;
    const written = this.write(row.label, attributes, centres) ?? (short && this.write(short, attributes, centres));
    const end = written && nearest(written.centre, written.half);
    if (!end || distance(end, [x, y]) < NEAR + 1) return;
    this.elements.unshift(path("leader", [x, y], end));
    this.taken.push(Box.ofLine([x, y], end));
  }
}

