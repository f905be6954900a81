// The patches' features at each layer: as colours, and as similarity to one patch in two photos.

import { legend } from "./kit/colours.js";
import { slider } from "./kit/controls.js";
import { html, put, say } from "./kit/dom.js";
import { choose, hasPython, mount } from "./kit/frame.js";
import { cellsOf } from "./kit/numbers.js";
import { picture } from "./kit/picture.js";
import { SEQUENTIAL } from "./kit/ramps.js";
import { describeSinks } from "./kit/sinks.js";
import { bold, placeOf, wholePercent } from "./kit/text.js";

/** @import { Host, Sentence } from "./kit/types.js" */
/** @import { Features, HeadsChoice } from "./messages.js" */

/** @param {Features} features */
const gridOf = ({ here: { maps } }) => [maps[0].length, maps[0][0].length];

/** The most similar cell, and its cosine. @type {(cells: number[], other?: number) => number[]} */
export function mostSimilar(cells, other) {
  const best = Math.max(...cells.filter((_, cell) => cell !== other));
  return [cells.findIndex((value, cell) => value === best && cell !== other), best];
}

/** @type {(features: Features, layer: number) => Sentence} */
export function describe(features, layer) {
  const { model, width, explained, patch, here, there } = features;
  const [, near] = mostSimilar(cellsOf(here.maps[layer]), patch);
  const [match, far] = mostSimilar(cellsOf(there.maps[layer]));
  return [
    `After layer ${layer + 1} of ${model}, each patch is ${width} numbers. The three colours show `,
    bold(wholePercent(explained[layer])),
    ` of their variance. The best match for the patch in ${placeOf(patch, gridOf(features))} has a `,
    `cosine similarity of ${near.toFixed(2)} in this photo, and of `,
    bold(far.toFixed(2)),
    ` in the second, at ${placeOf(match, gridOf(features))}.`,
  ];
}

/** @param {Host<HeadsChoice>} host */
function render(host) {
  /** @type {Features} */
  let features;
  let [wanted, cursor] = [Infinity, 0]; // the last layer, until the slider is moved

  const live = hasPython(host.model);
  const help = live ? " Arrow keys move, and Enter picks a patch." : "";
  const coloured = picture(
    `The first three principal components as red, green and blue.${help}`,
    560,
  );
  const first = picture(`Each patch’s similarity to the chosen one.${help}`, 560);
  const second = picture("Similarity to the chosen patch, in the second photo", 560);
  const [sentence, sinkNote, scales] = [
    html("p.sentence"),
    html("p.note"),
    [html("div"), html("div")],
  ];
  const layers = slider("Layer", (value) => {
    wanted = value;
    paint();
  });

  function paint() {
    const { colours, here, there } = features;
    const layer = Math.min(wanted, colours.length - 1);
    layers.show(layer, colours.length - 1, `${layer + 1} of ${colours.length}`);
    const tint = (/** @type {number} */ cell) =>
      `rgb(${[...colours[layer][cell]].map((share) => `${100 * share}%`).join(" ")})`;
    const marks = { crossed: here.sinks.patches, marked: cursor };
    coloured.show(here.framing, { tint, grid: gridOf(features), ...marks });

    const [own, other] = [here.maps[layer], there.maps[layer]];
    const scale = { low: Math.min(...cellsOf(own), ...cellsOf(other)), high: 1, ramp: SEQUENTIAL };
    const [pointed] = mostSimilar(cellsOf(other));
    first.show(here.framing, { map: own, scale, ...marks });
    second.show(there.framing, { map: other, scale, crossed: there.sinks.patches, pointed });
    for (const node of scales)
      put(
        node,
        legend(scale, (cosine) => cosine.toFixed(2)),
      );
    say(sentence, describe(features, layer));
  }

  /** @param {number} cell */
  function point(cell) {
    cursor = cell;
    paint();
  }

  /** @param {number | null} query */
  function pick(query) {
    if (query === null) return;
    point(query);
    choose(host.model, { subject: features.subject, query });
  }

  /** @param {Features} message */
  function draw(message) {
    features = message;
    say(sinkNote, features.here.sinks.patches.length ? describeSinks(features.here.sinks) : []);
    point(features.patch);
  }

  for (const photo of live ? [coloured, first] : []) {
    photo.node.classList.add("clickable");
    photo.node.addEventListener("click", (event) => pick(photo.cellAt(event)));
    photo.onKeys(() => cursor, point, pick);
  }
  const meaning = html(
    "p.note",
    "Patches of the same colour have similar features. No label was used to choose the colours.",
  );
  const figures = html(
    ".cards",
    html(
      "figure",
      html("h3", "The first three principal components, as colours"),
      coloured.node,
      meaning,
    ),
    html(
      "figure",
      html("h3", live ? "Click a patch to see similar ones" : "Patches similar to this one"),
      first.node,
      scales[0],
      live && first.arrows(() => cursor, pick),
    ),
    html("figure", html("h3", "And in the second photo"), second.node, scales[1]),
  );
  const body = [layers.node, figures, html("div", sentence, sinkNote)];
  return mount(host, { name: "features", title: "What the patches have become", body, draw });
}

export default { render };
