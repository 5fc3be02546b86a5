// The one way in which elements are made.

/** @typedef {Node | string | false | null | undefined | unknown[]} Child */
/** @typedef {Record<string, string | number | boolean | undefined>} Attributes */

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
/** A field, a menu or a button. @param {string} id */
const control = (id) => /** @type {HTMLInputElement} */ (byId(id));

/**
 * A string among the children becomes a text node, so no name can become markup.
 * @template {Element} T
 * @param {T} element @param {Attributes} attributes @param {unknown[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined) element.setAttribute(name, String(value));
  }
  for (const child of children.flat(9)) {
    if (child) element.append(/** @type {Node | string} */ (child));
  }
  return element;
}

/** @param {string} tag @param {Attributes} attributes @param {Child[]} children */
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);

/** @param {string} tag @param {Attributes} attributes @param {Child[]} children */
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS(byId("plot").namespaceURI, tag), attributes, children);

/** @param {Element} element @param {Child[]} children */
function show(element, ...children) {
  element.replaceChildren();
  fill(element, {}, children);
}

/** @param {string} text */
const faint = (text) => html("span", { class: "faint" }, text);

/** Of `snake_case`, `camelCase` or a qualified name. @param {string} name */
const wordsOf = (name) => name.split(/(?<=::|_)(?=[^_])|(?<=[a-z])(?=[A-Z])/);

/** Lets a long name wrap between its words. @param {string} name */
const wrappable = (name) => wordsOf(name).map((word, index) => [index > 0 && html("wbr", {}), word]);

/** Sets what lies between backticks as code. @param {string} text */
const prose = (text) => text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? html("code", {}, part) : part));

/** @param {number} number @param {string} noun */
const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

/** @param {number} value @param {number} low @param {number} high */
const clamp = (value, low, high) => Math.min(high, Math.max(low, value));

/** @param {Element} within @param {string} selector */
const focusOn = (within, selector) =>
  /** @type {HTMLElement | null} */ (within.querySelector(selector))?.focus({ preventScroll: true });

/** @param {Event} event @param {string} selector */
const closest = (event, selector) =>
  /** @type {HTMLElement | null} */ (/** @type {Element} */ (event.target).closest(selector));

