// A view as a PNG, drawn through an SVG image that holds a copy of it with every style written in.

import { html, penOf, svg } from "./dom.js";

/** @type {(node: Node) => Node} */
function frozen(node) {
  if (!(node instanceof HTMLElement || node instanceof SVGElement)) return node.cloneNode();
  const copy =
    node instanceof HTMLCanvasElement
      ? html("img", { src: node.toDataURL() })
      : /** @type {typeof node} */ (node.cloneNode());
  const style = getComputedStyle(node);
  for (const name of style) copy.style.setProperty(name, style.getPropertyValue(name));
  // A copy has only attributes, and what the user has set is in properties.
  if (node instanceof HTMLOptionElement) copy.toggleAttribute("selected", node.selected);
  if (node instanceof HTMLInputElement) {
    copy.toggleAttribute("checked", node.checked);
    copy.setAttribute("value", node.value);
  }
  // Each part is hidden for itself, as it has just been given its own visibility.
  if (node.closest("header button, .status")) copy.style.visibility = "hidden";
  if (node.matches(".scroll > svg")) copy.style.maxInlineSize = "100%";
  copy.append(...[...(node.shadowRoot ?? node).childNodes].map(frozen));
  return copy;
}

/** A data URL, at twice the size on screen. @param {HTMLElement} root */
export async function snapshot(root) {
  const size = { width: root.offsetWidth, height: root.offsetHeight };
  const drawing = svg("svg", size, svg("foreignObject", size, frozen(root)));
  const source = new XMLSerializer().serializeToString(drawing);
  const image = html("img", { src: `data:image/svg+xml,${encodeURIComponent(source)}` });
  await image.decode();
  const canvas = html("canvas", { width: 2 * size.width, height: 2 * size.height });
  penOf(canvas).drawImage(image, 0, 0, canvas.width, canvas.height);
  return canvas.toDataURL();
}
