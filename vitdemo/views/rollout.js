// Attention rollout by depth, beside what the model would predict if it ended there.

import { bars } from "./kit/bars.js";
import { legend, scaleOf } from "./kit/colours.js";
import { slider } from "./kit/controls.js";
import { html, put, say } from "./kit/dom.js";
import { mount } from "./kit/frame.js";
import { cellsOf, sum } from "./kit/numbers.js";
import { picture } from "./kit/picture.js";
import { bold, count, readoutName, wholePercent, worded } from "./kit/text.js";

/** @import { Grid, Host, Sentence } from "./kit/types.js" */
/** @import { Rollout } from "./messages.js" */

/** The share of a map's total that its highest tenth of cells holds. @param {Grid} map */
export function topTenth(map) {
  const cells = cellsOf(map).sort((a, b) => b - a);
  return sum(cells.slice(0, Math.ceil(cells.length / 10))) / (sum(cells) || 1);
}

/** @type {(rollout: Rollout, layer: number) => Sentence} */
export const describe = ({ model, layout, maps }, layer) => [
  `After ${count(layer + 1, "layer")} of ${model}, the brightest tenth of the patches makes up `,
  bold(wholePercent(topTenth(maps[layer]))),
  ` of what ${readoutName(layout)} has taken from the photo. An even spread would give 10%.`,
];

/**
 * @param {Rollout} rollout
 * @param {number} layer
 */
function lensOf({ lens }, layer) {
  const [winner] = lens[lens.length - 1];
  if (!winner) return html("p.note", "A backbone has no prediction to read out.");
  const leaders = lens.map(([leader], index) =>
    html(
      `li.${leader.index === winner.index ? "agrees" : ""}.${index === layer ? "marked" : ""}`,
      html("span.note", index + 1),
      worded(leader.label),
    ),
  );
  const heading = "The leading class after each layer (logit lens)";
  return [
    html("div", html("h3", `If the model ended after layer ${layer + 1}`), bars(lens[layer])),
    html("div", html("h3", heading), html("ol.lens", leaders)),
  ];
}

/** @param {Host} host */
function render(host) {
  /** @type {Rollout} */
  let rollout;
  let wanted = Infinity; // the last layer, until the slider is moved

  const photo = picture("Attention rollout over the photo");
  const [scale, sentence, lens] = [html("div"), html("p.sentence"), html(".stack")];
  const depth = slider("Depth", (value) => {
    wanted = value;
    paint();
  });

  function paint() {
    const { maps, framing } = rollout;
    const layer = Math.min(wanted, maps.length - 1);
    depth.show(layer, maps.length - 1, `${layer + 1} of ${maps.length}`);
    photo.show(framing, { map: maps[layer] });
    put(
      scale,
      legend(scaleOf(maps[layer]), (share) => `${(100 * share).toPrecision(2)}%`),
    );
    say(sentence, describe(rollout, layer));
    put(lens, lensOf(rollout, layer));
  }

  /** @param {Rollout} message */
  function draw(message) {
    if (message.model !== rollout?.model) wanted = Infinity;
    rollout = message;
    paint();
  }

  const figure = html("figure", photo.node, scale, sentence);
  const body = html(".split", figure, html(".stack", depth.node, lens));
  return mount(host, { name: "rollout", title: "Attention rollout", body, draw });
}

export default { render };
