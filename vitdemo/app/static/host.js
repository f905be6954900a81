// Shows a view in a `gr.HTML`, whose value is the view's update and whose events are what it sends.

import { createModel, link } from "../../views/kit/model.js";
import { keepPosition } from "./position.js";

/** @import { Model, View } from "../../views/kit/types.js" */
/** @import { Update } from "../../views/messages.js" */

/**
 * An update as `as_value` in `component.py` sends it.
 * @typedef {Omit<Update, "message" | "notices"> & Texts} Value
 * @typedef {{ message: Record<string, string> | null, notices: string }} Texts
 */

/**
 * What Gradio gives to a component's script.
 * @typedef {object} Component
 * @property {HTMLElement} element
 * @property {{ value: Value | null }} props
 * @property {(event: string, data: object) => void} trigger
 * @property {(prop: string, callback: () => void) => void} watch
 */

/** Each component loads its own copy of this module, so what they share hangs on the window. */
function hub() {
  const page = /** @type {{ vitdemoHub?: Model }} */ (window);
  page.vitdemoHub ??= createModel({});
  return page.vitdemoHub;
}

/** @type {(value: Value | null) => Update | null} */
function updateOf(value) {
  if (!value) return null;
  const fields = Object.entries(value.message ?? {}).map(([key, text]) => [key, JSON.parse(text)]);
  const message = value.message && Object.fromEntries(fields);
  return { ...value, message, notices: JSON.parse(value.notices) };
}

/** @type {(view: View, component: Component) => void} */
export function host(view, { element, props, trigger, watch }) {
  const model = createModel({ update: updateOf(props.value) }, ({ event, choice }) =>
    trigger(event, { choice }),
  );
  watch("value", () => model.set("update", updateOf(props.value)));
  link(model, hub());
  const el = /** @type {HTMLElement} */ (element.querySelector(".host"));
  view.render({ model, el });
  const name = el.querySelector("[data-view]")?.getAttribute("data-view");
  if (name) keepPosition(name, model, el);
}
