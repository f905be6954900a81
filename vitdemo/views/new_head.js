// A new head on the visitor's images: the button that trains it, its score, and its download.

import { button } from "./kit/controls.js";
import { downloadZip, html, say } from "./kit/dom.js";
import { choose, hasPython, mount } from "./kit/frame.js";
import { bold, count, percent } from "./kit/text.js";

/** @import { Host, Sentence } from "./kit/types.js" */
/** @import { NewHead, NewHeadChoice, UseModel } from "./messages.js" */

/** @type {(head: NewHead) => Sentence} */
export function describe({ model, trunk, image_count, accuracy, cross_validated }) {
  const how = cross_validated
    ? "by cross-validation"
    : `on ${count(accuracy.count, "validation image")}`;
  return [
    `A head on ${trunk} has learned from ${count(image_count, "image")}. Its accuracy ${how} is `,
    bold(percent(accuracy.accuracy)),
    ` (${percent(accuracy.low)} to ${percent(accuracy.high)}). Every tab lists it as “${model}”.`,
  ];
}

/** @param {Host<NewHeadChoice | UseModel>} host */
function render(host) {
  const { model } = host;
  /** @type {NewHead | undefined} */
  let head;

  const live = hasPython(model);
  const starters = () => [
    button("Train a head", () => choose(model, { requested: true, adapts: false })),
    button("Adapt the chosen model", () => choose(model, { requested: true, adapts: true })),
  ];
  const sentence = html("p.sentence");
  const tools = html(
    ".tools",
    button("Download the model", () => head && downloadZip("model.zip", head.checkpoint)),
    live && starters(),
  );

  /** @param {NewHead} message */
  function draw(message) {
    const isNew = message.checkpoint !== head?.checkpoint;
    head = message;
    say(sentence, describe(head));
    if (live && isNew) model.send({ event: "open", choice: { model: head.model } });
  }

  const about =
    "A new head learns your classes on a pretrained ViT. An adapted model keeps its own.";
  const empty = live && html(".tools", starters(), html("span.note", about));
  const parts = { name: "new_head", title: "A new model for your images", empty, draw };
  return mount(host, { ...parts, body: [sentence, tools], keeps: true });
}

export default { render };
