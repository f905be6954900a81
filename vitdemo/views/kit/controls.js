import { html, rewrite } from "./dom.js";

/** @import { Attributes, Child } from "./types.js" */

/** @type {(label: Child, onclick: () => void, attributes?: Attributes) => HTMLButtonElement} */
export const button = (label, onclick, attributes = {}) =>
  html("button.chip", { type: "button", onclick, ...attributes }, label);

/**
 * @param {Child} label
 * @param {() => void} onchange
 */
export function toggle(label, onchange) {
  const input = html("input", { type: "checkbox", onchange });
  return { node: html("label.chip", input, label), input };
}

/**
 * A native range input over the whole numbers from 0.
 * @param {string} label
 * @param {(value: number) => void} oninput
 */
export function slider(label, oninput) {
  const input = html("input", { type: "range", min: 0, step: 1, "aria-label": label });
  const readout = html("output");
  input.addEventListener("input", () => oninput(input.valueAsNumber));

  /** @type {(value: number, max: number, text: string) => void} */
  function show(value, max, text) {
    if (input.max !== String(max)) input.max = String(max);
    if (input.valueAsNumber !== value) input.valueAsNumber = value;
    input.setAttribute("aria-valuetext", text);
    input.style.setProperty("--filled", `${(100 * value) / (max || 1)}%`);
    rewrite(readout, text);
  }
  return { node: html("label.slider", html("span", label), input, readout), input, show };
}
