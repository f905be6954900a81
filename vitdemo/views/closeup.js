// One image under attack. Beside the Attack card it draws nothing, and lends the card its model.

import { panels } from "./closeup.panels.js";
import { epsilonSlider } from "./kit/epsilon.js";
import { hasCloseups, mount } from "./kit/frame.js";
import { onChange } from "./kit/model.js";

/** @import { Host } from "./kit/types.js" */
/** @import { Closeup, CloseupChoice } from "./messages.js" */

/** @param {Host<CloseupChoice>} host */
function render(host) {
  const { model } = host;
  if (hasCloseups(model)) {
    model.set("closeups", model);
    return () => model.set("closeups", null);
  }
  /** @type {Closeup} */
  let closeup;
  const [epsilon, view] = [epsilonSlider(model), panels(model)];

  function paint() {
    if (!closeup) return;
    epsilon.show(closeup.stops);
    view.paint();
  }

  /** @param {Closeup} message */
  function draw(message) {
    closeup = message;
    const flips = message.stops.epsilons[message.breaks_at ?? 0];
    if (flips && model.get("epsilon") === undefined) model.set("epsilon", flips);
    epsilon.show(message.stops);
    view.show(message);
  }

  return mount(host, {
    name: "closeup",
    title: "One image, up close",
    body: [epsilon.node, view.node],
    draw,
    cleanups: [onChange(model, "epsilon", paint)],
  });
}

export default { render };
