// A zero-shot model's score for each label, and a map for each of the leading ones.

import { bars } from "./kit/bars.js";
import { html, put, say } from "./kit/dom.js";
import { mount } from "./kit/frame.js";
import { mapCard } from "./kit/map_card.js";
import { bold, percent } from "./kit/text.js";

/** @import { Host, Sentence } from "./kit/types.js" */
/** @import { ZeroShot } from "./messages.js" */

const INDEPENDENT =
  "Its scores are independent: each asks whether that prompt is this photo’s own caption, " +
  "so all can be low. The bars are drawn against the best.";
const COMPETING = "Its scores compete: they add up to 100%, so one label wins even when none fits.";

/** @type {(zeroShot: ZeroShot) => Sentence} */
export const describe = ({ model, top: [first], independent }) => [
  `${model} ranks `,
  bold(`“${first.label}”`),
  ` first, at ${percent(first.probability)}. `,
  independent ? INDEPENDENT : COMPETING,
  " The maps are LeGrad’s.",
];

/** @param {Host} host */
function render(host) {
  const [scores, sentence, cards] = [html("div"), html("p.sentence"), html(".cards.small")];

  /** @param {ZeroShot} message */
  function draw(message) {
    const { framing, top, maps, independent } = message;
    put(scores, bars(top, { whole: independent ? top[0].probability : 1 }));
    say(sentence, describe(message));
    put(
      cards,
      maps.map((map) => mapCard(framing, map, { curves: false })),
    );
  }

  const body = html(".split.narrow", html("div", scores, sentence), cards);
  return mount(host, { name: "zero_shot", title: "Your labels, scored", body, draw });
}

export default { render };
