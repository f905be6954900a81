// Attention rollout through a range of layers, beside what the model would predict at its end.

import { legend, scaleOf } from "./kit/colours.js";
import { button, slider, toggle } from "./kit/controls.js";
import { html, pressOnly, put, say } from "./kit/dom.js";
import { mount } from "./kit/frame.js";
import { titledBars } from "./kit/guesses.js";
import { cellsOf, sum } from "./kit/numbers.js";
import { picture } from "./kit/picture.js";
import { describeSinks } from "./kit/sinks.js";
import { bold, readoutName, wholePercent, worded } from "./kit/text.js";

/** @import { Grid, Host, Sentence } from "./kit/types.js" */
/** @import { Rollout } from "./messages.js" */

/** The share of a map's total that its highest tenth of cells holds. @param {Grid} map */
export function topTenth(map) {
  const cells = cellsOf(map).sort((a, b) => b - a);
  return sum(cells.slice(0, Math.ceil(cells.length / 10))) / (sum(cells) || 1);
}

/** @typedef {{ first: number, last: number, withoutSinks: boolean, strongLinks: boolean }} Form */

/** The focused form, and the plain one of the paper. @type {(rollout: Rollout) => Form[]} */
export const presetsOf = ({ first, lens }) => [
  { first, last: lens.length - 1, withoutSinks: true, strongLinks: true },
  { first: 0, last: lens.length - 1, withoutSinks: false, strongLinks: false },
];

/** @type {(rollout: Rollout, form: Form) => Grid} */
export function mapOf({ forms }, { first, last, withoutSinks, strongLinks }) {
  const [{ maps }] = forms.filter(
    (form) => form.without_sinks === withoutSinks && form.strong_links === strongLinks,
  );
  return maps[first][last - first];
}

/** @type {(rollout: Rollout, form: Form) => Sentence} */
export function describe(rollout, form) {
  const [first, last] = [form.first + 1, form.last + 1];
  const layers = first === last ? `layer ${first}` : `layers ${first} to ${last}`;
  return [
    `Through ${layers} of ${rollout.model}, the brightest 10% of the patches supply `,
    bold(wholePercent(topTenth(mapOf(rollout, form)))),
    ` of what ${readoutName(rollout.layout)} takes from the photo. An even spread would give 10%.`,
  ];
}

/**
 * @param {Rollout} rollout
 * @param {number} layer
 */
function lensOf({ lens, unfamiliar }, layer) {
  const [winner] = lens[lens.length - 1];
  if (!winner) return html("p.note", "A backbone has no prediction to read out.");
  const answer = unfamiliar ? null : winner.index;
  const leaders = lens.map(([leader], index) =>
    html(
      `li.${leader.index === answer ? "agrees" : ""}.${index === layer ? "marked" : ""}`,
      html("span.note", index + 1),
      worded(leader.label),
    ),
  );
  const heading = "The leading class after each layer (logit lens)";
  return [
    html("div", titledBars(`If the model ended after layer ${layer + 1}`, lens[layer], unfamiliar)),
    html("div", html("h3", heading), html("ol.lens", leaders)),
  ];
}

/** @param {Host} host */
function render(host) {
  /** @type {Rollout} */
  let rollout;
  /** @type {Form} */
  let form;

  /** @param {Partial<Form>} changes */
  function change(changes) {
    form = { ...form, ...changes };
    paint();
  }

  const photo = picture("Attention rollout over the photo");
  const [scale, sentence, lens] = [html("div"), html("p.sentence"), html(".stack")];
  const [sinkNote, linkName] = [html("p.note"), html("span")];
  const from = slider("From", (first) => change({ first, last: Math.max(first, form.last) }));
  const to = slider("To", (last) => change({ last, first: Math.min(last, form.first) }));
  const sinks = toggle("Leave sinks out", () => change({ withoutSinks: sinks.input.checked }));
  const links = toggle(linkName, () => change({ strongLinks: links.input.checked }));
  const presets = ["Focused", "Plain"].map((name, at) =>
    button(name, () => change(presetsOf(rollout)[at])),
  );

  function paint() {
    const [map, top] = [mapOf(rollout, form), rollout.lens.length - 1];
    from.show(form.first, top, `layer ${form.first + 1}`);
    to.show(form.last, top, `layer ${form.last + 1}`);
    [sinks.input.checked, links.input.checked] = [form.withoutSinks, form.strongLinks];
    const same = (/** @type {Form} */ preset) => JSON.stringify(preset) === JSON.stringify(form);
    pressOnly(presets, presetsOf(rollout).findIndex(same));
    photo.show(rollout.framing, { map, crossed: rollout.sinks.patches });
    put(
      scale,
      legend(scaleOf(map), (share) => `${(100 * share).toPrecision(2)}%`),
    );
    say(sentence, describe(rollout, form));
    put(lens, lensOf(rollout, form.last));
  }

  /** @param {Rollout} message */
  function draw(message) {
    const fits = message.model === rollout?.model && message.lens.length === rollout.lens.length;
    if (!fits) [form] = presetsOf(message);
    rollout = message;
    put(linkName, `Only the top ${wholePercent(1 - rollout.discard)} of links`);
    say(sinkNote, describeSinks(rollout.sinks));
    paint();
  }

  const figure = html("figure", photo.node, scale, from.node, to.node, sentence, sinkNote);
  const tools = html(".tools", presets, sinks.node, links.node);
  const body = html(".split", figure, html(".stack", tools, lens));
  return mount(host, { name: "rollout", title: "Attention rollout", body, draw });
}

export default { render };
