// The host of a view that has a page to itself, and no Python.

import { createModel } from "./model.js";

/** @import { Update } from "../messages.js" */
/** @import { View } from "./types.js" */

export function followColourScheme() {
  const dark = matchMedia("(prefers-color-scheme: dark)");
  const apply = () => document.body.classList.toggle("dark", dark.matches);
  dark.addEventListener("change", apply);
  apply();
}

/**
 * A notebook's cell holds the page in a frame, which cannot size itself.
 * @param {HTMLElement} frame
 */
function fitFrame(frame) {
  document.body.classList.add("framed");
  const fit = () => {
    frame.style.height = `${Math.ceil(document.body.getBoundingClientRect().height)}px`;
  };
  new ResizeObserver(fit).observe(document.body);
}

/** @type {(view: View, update: Update) => void} */
export function host(view, update) {
  followColourScheme();
  if (frameElement?.hasAttribute("data-fit")) fitFrame(/** @type {HTMLElement} */ (frameElement));
  view.render({ model: createModel({ update }), el: document.body });
}
