// Keeps the reader's choices in the address, so that a reload or a link brings them back.

/** @type {Record<string, unknown>} */
let defaults = {};

/** Takes only what this page can show, since anyone can edit an address. */
function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  /** @param {string} id */
  const offered = (id) => [...byId(id).querySelectorAll("option, button")].map((it) => it.getAttribute("value"));
  /** @type {Record<string, (text: string) => unknown>} */
  const readers = {
    row: (text) => rows[Number(text)]?.index,
    root: (text) => rows[Number(text)]?.node?.row.index,
    threads: (text) => (offered("threads").includes(text) ? Number(text) : undefined),
    tab: (text) => (data.tree.length && offered("tabs").includes(text) ? text : undefined),
    sort: (text) => (["name", ...data.columns].includes(text) ? text : undefined),
    descending: (text) => text === "true",
    filter: (text) => text,
    theme: (text) => (["light", "dark"].includes(text) ? text : undefined),
    zoom(text) {
      const ends = text.split(",").map(Number);
      return ends.length === 4 && isSoundZoom(ends) ? ends : undefined;
    },
  };
  for (const [key, usual] of Object.entries(defaults)) {
    const text = given.get(key);
    const read = readers[key] ?? ((text) => (offered(key).includes(text) ? text : undefined));
    Object.assign(choices, { [key]: (text === null ? undefined : read(text)) ?? usual });
  }
}

function writeAddress() {
  const changed = Object.entries(choices).filter(([key, value]) => String(value) !== String(defaults[key]));
  const hash = new URLSearchParams(changed.map(([key, value]) => [key, String(value)])).toString();
  if (hash === location.hash.slice(1)) return;
  try {
    history.replaceState(null, "", `#${hash}`);
  } catch {
    // A sandboxed frame, as CI servers show pages in, has no history.
  }
}

