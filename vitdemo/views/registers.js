// Where several models put the attention that they do not need: on sinks, or on registers.

import { chart, MAIN, seriesColour, shareTicks, swatch } from "./kit/chart.js";
import { legend, scaleOf } from "./kit/colours.js";
import { html, put, say } from "./kit/dom.js";
import { mount } from "./kit/frame.js";
import { cellsOf, sum } from "./kit/numbers.js";
import { picture } from "./kit/picture.js";
import { describeSinks } from "./kit/sinks.js";
import { bold, count, percent, wholePercent } from "./kit/text.js";

/** @import { Host, Sentence } from "./kit/types.js" */
/** @import { Received, Registers } from "./messages.js" */

const ON_REGISTERS = { colour: seriesColour(1) };
const LEAD =
  "Attention weights must add up to 1, even when a head has nothing to look for. So a model " +
  "puts the spare attention on a few patches, the sinks. Registers are extra tokens that can " +
  "take it instead (Darcet et al. 2024).";

/** The layer in which the registers take most. @param {Received} received */
const busiestLayer = ({ on_registers }) => on_registers.indexOf(Math.max(...on_registers));

/** @type {(received: Received) => Sentence} */
export function describe(received) {
  const { sinks, registers, on_registers } = received;
  if (!registers) return describeSinks(sinks);
  const layer = busiestLayer(received);
  return [
    ...describeSinks(sinks),
    " Its ",
    bold(count(registers, "register")),
    ` ${registers > 1 ? "take" : "takes"} ${wholePercent(on_registers[layer])} of layer `,
    `${layer + 1}’s attention.`,
  ];
}

/** @param {Received} received */
function sharesChart({ model, sinks, registers, maps, on_registers }) {
  const onSinks = maps.map(cellsOf).map((cells) => sum(sinks.patches.map((cell) => cells[cell])));
  /** @param {Iterable<number>} shares */
  const points = (shares) => [...shares].map((share, layer) => [layer, share]);
  const lines = [{ ...MAIN, points: points(onSinks) }];
  if (registers) lines.push({ ...ON_REGISTERS, points: points(on_registers) });
  const every = Math.ceil(maps.length / 6);
  return chart({
    label: `The share of ${model}’s attention on sinks and on registers, by layer`,
    lines,
    xTicks: maps.map((_, layer) => [layer, (layer + 1) % every ? "" : layer + 1]),
    yTicks: shareTicks(),
    xTitle: "layer",
    width: 380,
    height: 130,
  });
}

/** @param {Received} received */
function card(received) {
  const { model, framing, sinks, maps } = received;
  const layer = sinks.patches.length ? sinks.layer : busiestLayer(received);
  const layers = { map: maps[layer], blocky: true, crossed: sinks.patches };
  return html(
    "figure.card",
    html("h3", `${model}: attention received in layer ${layer + 1}`),
    picture(`The attention that each patch receives in ${model}`, 448).show(framing, layers),
    legend(scaleOf(maps[layer]), percent),
    sharesChart(received),
    say(html("p.sentence"), describe(received)),
  );
}

/** @param {Host} host */
function render(host) {
  const cards = html(".cards");
  const key = ["Share of attention on", swatch(MAIN), "sinks", swatch(ON_REGISTERS), "registers"];
  const body = [html("p.sentence", LEAD), cards, html(".key", key)];
  const draw = (/** @type {Registers} */ { models }) => void put(cards, models.map(card));
  return mount(host, { name: "registers", title: "Sinks and registers", body, draw });
}

export default { render };
