// Making elements. Text only ever enters the page as text nodes, never as markup.

/** @import { Attributes, Child, ElementOf, Sentence } from "./types.js" */

/** @type {(child: Child) => (Node | string)[]} */
function flattened(child) {
  if (Array.isArray(child)) return child.flatMap(flattened);
  if (child === false || child === null || child === undefined) return [];
  return [typeof child === "number" ? String(child) : child];
}

const FOCUSABLE = "button, a[href], input, select, summary, [tabindex]";

/**
 * Replaces a node's children. Arrays are flattened, and false and null left out. If one of them had
 * the keyboard's focus, it goes to the control that takes its place.
 * @template {ParentNode} Parent
 * @param {Parent} node
 * @param {Child[]} children
 */
export function put(node, ...children) {
  const controls = () => /** @type {HTMLElement[]} */ ([...node.querySelectorAll(FOCUSABLE)]);
  const focused = node.querySelector(":focus");
  const place = focused ? controls().indexOf(/** @type {HTMLElement} */ (focused)) : -1;
  node.replaceChildren(...flattened(children));
  if (place >= 0) {
    const now = controls();
    const same = now.find((control) => control === focused);
    (same ?? now[place] ?? now.at(-1))?.focus({ preventScroll: true });
  }
  return node;
}

/**
 * A function listens for its event; false and null are left out.
 * @type {(node: Element, attributes: Attributes) => void}
 */
export function assign(node, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") {
      node.addEventListener(name.replace(/^on/, ""), /** @type {EventListener} */ (value));
    } else if (value !== false && value !== null && value !== undefined) {
      node.setAttribute(name, String(value));
    }
  }
}

/** @type {(namespace: string, selector: string, parts: (Attributes | Child)[]) => Element} */
function create(namespace, selector, parts) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElementNS(namespace, tag || "div");
  if (parts[0]?.constructor === Object) assign(node, /** @type {Attributes} */ (parts.shift()));
  node.classList.add(...classes.filter(Boolean));
  return put(node, /** @type {Child[]} */ (parts));
}

/**
 * `html("p.note", { title: "x" }, "text", child)`. The tag, by default `div`, and the attributes
 * may be left out.
 * @template {string} Selector
 * @param {Selector} selector
 * @param {[Attributes, ...Child[]] | Child[]} parts
 */
export const html = (selector, ...parts) =>
  /** @type {ElementOf<Selector>} */ (create("http://www.w3.org/1999/xhtml", selector, parts));

/** @type {(selector: string, ...parts: [Attributes, ...Child[]] | Child[]) => Element} */
export const svg = (selector, ...parts) => create("http://www.w3.org/2000/svg", selector, parts);

/**
 * As `put`, for text and plain elements that change with each move of a slider. Nodes of the same
 * kind are kept and rewritten, so the browser need not style and lay out new ones.
 * @type {(node: Element, ...children: Child[]) => void}
 */
export function rewrite(node, ...children) {
  const wanted = flattened(children).map((each) => (each instanceof Node ? each : new Text(each)));
  const outline = (/** @type {Node} */ each) =>
    each instanceof Element ? [each.tagName, each.getAttributeNames()] : "text";
  const kept = [...node.childNodes];
  if (String(kept.map(outline)) !== String(wanted.map(outline))) return void put(node, wanted);
  for (const [place, old] of kept.entries()) {
    const fresh = wanted[place];
    if (old.isEqualNode(fresh)) continue;
    if (old instanceof Element && fresh instanceof Element) {
      for (const { name, value } of fresh.attributes) old.setAttribute(name, value);
      rewrite(old, [...fresh.childNodes]);
    } else old.textContent = fresh.textContent;
  }
}

/** Writes a sentence into a node. @type {(node: HTMLElement, sentence: Sentence) => HTMLElement} */
export function say(node, sentence) {
  const parts = sentence.map((part) =>
    part && typeof part === "object" ? html(`b.${part.mood ?? ""}`, part.bold) : part,
  );
  rewrite(node, parts);
  return node;
}

/** @type {(nodes: Iterable<Element>, pressed: number) => void} */
export function pressOnly(nodes, pressed) {
  for (const [index, node] of [...nodes].entries()) {
    node.setAttribute("aria-pressed", String(index === pressed));
  }
}

/** @param {HTMLCanvasElement} canvas */
export const penOf = (canvas) => /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));

/** @type {(name: string, address: string) => void} */
export const download = (name, address) => html("a", { href: address, download: name }).click();

/** @type {(name: string, base64: string) => void} */
export const downloadZip = (name, base64) =>
  download(name, `data:application/zip;base64,${base64}`);
