// Names and labels only ever become text nodes.

export const byId = (id) => document.getElementById(id);

export function element(name, properties, ...children) {
  const made = Object.assign(document.createElement(name), properties);
  made.append(...children);
  return made;
}

export const remark = (text) => element("p", {}, text);

export function percent(value) {
  if (value <= 0 || value >= 1 - 1e-12) return `${Math.round(100 * value)}%`;
  return value < 0.0005 ? "<0.1%" : value > 0.9995 ? ">99.9%" : `${(100 * value).toFixed(1)}%`;
}

export function barButton(label, share, text, properties) {
  const bar = element("span", {});
  bar.style.width = `${100 * share}%`;
  const track = element("span", { className: "track" }, bar);
  const parts = [element("span", {}, label), track, element("span", {}, text)];
  return element("button", { className: "row", title: label, ...properties }, ...parts);
}

export function table(header, rows) {
  const line = (kind, cells) => element("tr", {}, ...cells.map((cell) => element(kind, {}, cell)));
  return element("table", {}, line("th", header), ...rows.map((row) => line("td", row)));
}

export const parseSvg = (text) => new DOMParser().parseFromString(text, "image/svg+xml").documentElement;

// Replaces a part of the page, and leaves the keyboard on the control that took the old one's place.
export function fill(container, ...children) {
  const active = container.contains(document.activeElement) ? document.activeElement : null;
  container.replaceChildren(...children);
  if (active && active !== container) {
    const next = active.id && byId(active.id);
    (next || byId("canvas")).focus({ preventScroll: true });
  }
}
