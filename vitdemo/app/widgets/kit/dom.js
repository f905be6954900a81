// Building blocks. Text only ever enters the page as text nodes, never as markup.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) node.setAttribute(name, value);
  }
  return put(node, children);
}

/** Replaces a node's children. Arrays are flattened, and false and null left out. */
function put(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((c) => c != null && c !== false));
  return node;
}

function maker(create) {
  return (selector, ...children) => {
    const [tag, ...classes] = selector.split(".");
    const attributes = children[0]?.constructor === Object ? children.shift() : {};
    const node = fill(create(tag || "div"), attributes, children);
    node.classList.add(...classes.filter(Boolean));
    return node;
  };
}

/** `el("p.note", {title: "x"}, "text", child)`; the attributes may be left out. */
const el = maker((tag) => document.createElement(tag));
const svg = maker((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));

const range = (count) => Array.from({ length: count }, (_, index) => index);
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
const sum = (values) => values.reduce((total, value) => total + value, 0);
const count = (number, one, many = `${one}s`) =>
  `${number.toLocaleString("en")} ${number === 1 ? one : many}`;
/** A class folder's name as words. */
const worded = (label) => label.replaceAll(/_+/g, " ");
const wholePercent = (share) => `${Math.round(100 * share)}%`;

function percent(share) {
  if (share > 0 && share < 0.001) return share < 1e-5 ? "<0.001%" : `${(100 * share).toFixed(3)}%`;
  return `${(100 * share).toFixed(1)}%`;
}

function button(label, onclick, attributes = {}) {
  return el("button.chip", { type: "button", onclick, ...attributes }, label);
}

function toggle(label, onchange) {
  const input = el("input", { type: "checkbox", onchange: () => onchange(input.checked) });
  return Object.assign(el("label.chip", input, label), { input });
}

/** A native range input over whole numbers, whose `show` sets its range and its readout. */
function slider(label, oninput) {
  const input = el("input", { type: "range", min: 0, step: 1, "aria-label": label });
  input.addEventListener("input", () => oninput(input.valueAsNumber));
  const readout = el("output");
  const node = el("label.slider", el("span", label), input, readout);
  node.show = (value, most, text) => {
    Object.assign(input, { max: most, value });
    input.setAttribute("aria-valuetext", text);
    input.style.setProperty("--filled", `${(100 * value) / (most || 1)}%`);
    readout.textContent = text;
  };
  return node;
}

/** Predictions as labelled bars. `whole` is the probability that fills a bar. */
function bars(guesses, { marked = 0, whole = 1 } = {}) {
  const row = ({ label, probability }, place) =>
    el(
      place === marked ? "li.marked" : "li",
      el("span.name", { title: label }, worded(label)),
      el("span.value", percent(probability)),
      el("span.track", el("span", { style: `width: ${(100 * probability) / whole}%` })),
    );
  return el("ol.bars", guesses.map(row));
}

function download(name, address) {
  el("a", { href: address, download: name }).click();
}
