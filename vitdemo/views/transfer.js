// Transfer: a matrix at one epsilon, and the curves of one of its rows.

import { chart, seriesColour, shareTicks, swatch } from "./kit/chart.js";
import { button } from "./kit/controls.js";
import { html, put } from "./kit/dom.js";
import { epsilonIndex, epsilonSlider, epsilonTicks, placesOf, withUnit } from "./kit/epsilon.js";
import { choose, hasPython, mount } from "./kit/frame.js";
import { onChange } from "./kit/model.js";
import { count, wholePercent } from "./kit/text.js";

/** @import { Host } from "./kit/types.js" */
/** @import { Transfer, TransferChoice } from "./messages.js" */

/** @type {(transfer: Transfer, row: number, index: number) => string} */
export function describe({ models, attack, stops, curves, ...transfer }, row, index) {
  const fates = curves[row].map(
    (curve, column) => `${models[column]} from ${curve[0].right} to ${curve[index].right}`,
  );
  const at = withUnit(stops.epsilons[index], stops);
  const tally = `Of ${count(transfer.count, "image")}, those that are right go`;
  return `${attack} at ${at} through ${models[row]}. ${tally}: ${fates.join(", ")}.`;
}

/** @type {(transfer: Transfer, row: number, index: number) => Element} */
function curvesOf({ curves, stops, models }, row, index) {
  const places = placesOf(stops);
  return chart({
    label: `Accuracy on images attacked through ${models[row]}`,
    lines: curves[row].map((curve, column) => ({
      colour: seriesColour(column),
      points: curve.map(({ accuracy }, at) => [places[at], accuracy]),
      band: curve.map(({ low, high }, at) => [places[at], low, high]),
      dots: true,
    })),
    xTicks: epsilonTicks(stops, 560),
    yTicks: shareTicks(),
    xTitle: `epsilon, ${stops.unit_name}; the bands are 95% intervals`,
    marker: places[index],
    width: 560,
    height: 230,
  });
}

/** @param {Host<TransferChoice>} host */
function render(host) {
  const { model } = host;
  /** @type {Transfer} */
  let transfer;
  let row = 0;

  const epsilon = epsilonSlider(model);
  const [matrix, plot, sentence] = [html("table.matrix"), html("div"), html("p.sentence")];

  /** @param {number} chosen */
  function paint(chosen = row) {
    if (!transfer) return;
    const { models, curves, stops } = transfer;
    const index = epsilonIndex(model, stops);
    row = Math.min(chosen, models.length - 1);
    epsilon.show(stops);
    const heads = models.map((name, at) => html("th", swatch({ colour: seriesColour(at) }), name));
    const rows = models.map((name, at) =>
      html(
        "tr",
        html(
          "th",
          button(name, () => paint(at), { "aria-pressed": String(at === row) }),
        ),
        curves[at].map((curve) => {
          const style = `--lost: ${Math.round(45 * (1 - curve[index].accuracy))}%`;
          return html("td", { style }, wholePercent(curve[index].accuracy));
        }),
      ),
    );
    put(matrix, html("tr", html("th.note", "attacked ↓, scored →"), heads), rows);
    put(plot, curvesOf(transfer, row, index));
    put(sentence, describe(transfer, row, index));
  }

  /** @param {Transfer} message */
  function draw(message) {
    transfer = message;
    paint();
  }

  const start = button("Find out", () => choose(model, { wanted: true }));
  const hint = html("span.note", "Does an attack on one of the chosen models fool the others too?");
  return mount(host, {
    name: "transfer",
    title: "Transfer",
    strict: true,
    empty: hasPython(model) && html(".tools", hint, start),
    body: [epsilon.node, html(".split.even", matrix, plot), sentence],
    draw,
    cleanups: [onChange(model, "epsilon", () => paint())],
  });
}

export default { render };
