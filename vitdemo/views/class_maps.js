// Methods side by side, each with its test against a random map.

import { html, put, say } from "./kit/dom.js";
import { mount } from "./kit/frame.js";
import { mapCard } from "./kit/map_card.js";
import { bold, quoted } from "./kit/text.js";

/** @import { Host, Sentence } from "./kit/types.js" */
/** @import { ClassMaps, Update } from "./messages.js" */

/** @type {(classMaps: ClassMaps, tested: boolean) => Sentence} */
export function describe({ model, label, predicted, unfamiliar, sinks }, tested) {
  const marks = sinks.length > 0 && " × marks a sink.";
  if (label === null) return [`${model} has no classifier, so its maps cannot be tested.`, marks];
  const isGuess = unfamiliar && predicted;
  return [
    `The evidence that ${model} finds for `,
    isGuess ? `its guess, ${quoted(label)}` : bold(quoted(label)),
    ".",
    tested && " Each map is tested by greying out, or restoring, its brightest patches first.",
    marks,
  ];
}

/** @param {Host} host */
function render(host) {
  const [lead, cards] = [html("p.sentence"), html(".cards")];

  /** @type {(message: ClassMaps, update: Update) => void} */
  function draw(message, { status }) {
    const { framing, maps, sinks } = message;
    say(lead, describe(message, status === "working" || maps.some((map) => map.scores)));
    put(
      cards,
      maps.map((map) => mapCard(framing, map, { sinks })),
    );
  }

  return mount(host, { name: "class_maps", title: "Why this class?", body: [lead, cards], draw });
}

export default { render };
