// Shows a view in a `gr.HTML`, whose value is the view's update and whose events are what it sends.

import { createModel, link } from "../../views/kit/model.js";
import { keepPosition } from "./position.js";

/** @import { Model, View } from "../../views/kit/types.js" */
/** @import { Update } from "../../views/messages.js" */

/**
 * What Gradio gives to a component's script.
 * @typedef {object} Component
 * @property {HTMLElement} element
 * @property {{ value: Update | null }} props
 * @property {(event: string, data: object) => void} trigger
 * @property {(prop: string, callback: () => void) => void} watch
 */

/** Each component loads its own copy of this module, so what they share hangs on the window. */
function hub() {
  const page = /** @type {{ vitdemoHub?: Model }} */ (window);
  page.vitdemoHub ??= createModel({});
  return page.vitdemoHub;
}

/** @type {(view: View, component: Component) => void} */
export function host(view, { element, props, trigger, watch }) {
  const model = createModel({ update: props.value }, ({ event, choice }) =>
    trigger(event, { choice }),
  );
  // Gradio patches a streamed value in place, and a model tells only of a new one.
  watch("value", () => model.set("update", props.value && { ...props.value }));
  link(model, hub());
  const el = /** @type {HTMLElement} */ (element.querySelector(".host"));
  view.render({ model, el });
  const name = el.querySelector("[data-view]")?.getAttribute("data-view");
  if (name) keepPosition(name, model, el);
}
