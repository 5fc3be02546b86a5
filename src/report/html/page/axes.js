// Logarithmic axes in an SVG whose units are pixels, so that its text has one size at any width.

/** @typedef {[number, number]} Xy */

const log = Math.log10;

/** @param {string} classes @param {Xy[]} points */
const path = (classes, ...points) => svg("path", { class: classes, d: `M${points.join("L")}` });

/** @param {string} text @param {Xy} at @param {Attributes} attributes */
const textAt = (text, [x, y], attributes = {}, degrees = 0) =>
  svg("text", { ...attributes, transform: `translate(${x} ${y}) rotate(${degrees})` }, text);

class Axis {
  /** @param {number[]} logs at its ends @param {Xy} pixels at its ends */
  constructor([low, high], [start, end]) {
    this.low = low;
    this.high = high;
    this.start = start;
    this.end = end;
  }

  /** What lies beyond an end is put on it. @param {number} logarithm */
  pixel(logarithm) {
    return this.start + (this.end - this.start) * clamp((logarithm - this.low) / (this.high - this.low), 0, 1);
  }

  /** -1 below the axis, 1 above it and 0 on it. @param {number} logarithm */
  side(logarithm) {
    return Number(logarithm > this.high) - Number(logarithm < this.low);
  }

  /** Round values, at least `gap` pixels apart. @param {number} gap */
  ticks(gap) {
    const decade = Math.abs(this.end - this.start) / (this.high - this.low);
    const finest = Array.from({ length: 45 }, (_, step) => 1 + step / 5);
    /** Each with how many gaps a decade must have room for. @type {[number, number[]][]} */
    const scales = [[30, finest], [8, [1, 1.5, 2, 3, 5, 7]], [3.4, [1, 2, 5]], [2.1, [1, 3]]];
    const digits = scales.find(([gaps]) => decade > gaps * gap)?.[1] ?? [1];
    /** @type {number[]} */
    const ticks = [];
    for (let power = Math.floor(this.low); power <= this.high; power++) {
      for (const tick of digits.map((digit) => Number(`${digit.toFixed(1)}e${power}`))) {
        const isApart = !ticks.length || (log(tick) - log(ticks[ticks.length - 1])) * decade >= gap;
        if (isApart && !this.side(log(tick))) ticks.push(tick);
      }
    }
    return ticks;
  }
}

class Frame {
  /** @param {Element} element @param {number[]} logs at the left, right, bottom and top */
  constructor(element, logs) {
    const { width, height } = element.getBoundingClientRect();
    this.left = 54;
    this.right = Math.max(width - 10, 100);
    this.top = 8;
    this.bottom = Math.max(height - 38, 50);
    this.x = new Axis(logs.slice(0, 2), [this.left, this.right]);
    this.y = new Axis(logs.slice(2), [this.bottom, this.top]);
  }

  /** @param {number} logX @param {number} logY @returns {Xy} */
  at(logX, logY) {
    return [this.x.pixel(logX), this.y.pixel(logY)];
  }

  /** @param {string} xName @param {string} yName */
  draw(xName, yName, xTicks = this.x.ticks(44)) {
    const { left, right, top, bottom } = this;
    /** @param {number} tick */
    const text = (tick) => (tick < 0.001 || tick >= 1e5 ? tick.toExponential().replace("+", "") : String(tick));
    const upright = xTicks.map((tick) => {
      const x = this.x.pixel(log(tick));
      return [path("grid", [x, top], [x, bottom]), textAt(text(tick), [Math.min(x, right - 10), bottom + 11], { class: "tick" })];
    });
    const level = this.y.ticks(22).map((tick) => {
      const y = this.y.pixel(log(tick));
      return [path("grid", [left, y], [right, y]), textAt(text(tick), [left - 4, y], { class: "tick end" })];
    });
    return [
      upright,
      level,
      path("faint", [left, top], [left, bottom], [right, bottom]),
      textAt(xName, [(left + right) / 2, bottom + 28]),
      textAt(yName, [8, (top + bottom) / 2], {}, -90),
    ];
  }
}

