// Transfer: a matrix at the slider's epsilon, and the curves of one of its rows.

import { chart, seriesColour, shareTicks, swatch } from "./kit/chart.js";
import { button } from "./kit/controls.js";
import { html, put } from "./kit/dom.js";
import {
  epsilonIndex,
  epsilonSlider,
  epsilonTicks,
  imagesRight,
  placeOn,
  withUnit,
} from "./kit/epsilon.js";
import { choose, hasPython, mount } from "./kit/frame.js";
import { onChange } from "./kit/model.js";
import { count, wholePercent } from "./kit/text.js";

/** @import { Host } from "./kit/types.js" */
/** @import { CurvePoint, Transfer, TransferChoice } from "./messages.js" */

/** A stop that was not scored is asked for once the slider has rested on it this long. */
const REST_MS = 600;

/** @type {(curve: CurvePoint[], epsilon: number) => CurvePoint | undefined} */
const pointAt = (curve, epsilon) => curve.find((point) => point.epsilon === epsilon);

/** @type {(transfer: Transfer, row: number, epsilon: number) => string} */
export function describe({ models, attack, stops, curves, ...transfer }, row, epsilon) {
  const at = withUnit(epsilon, stops);
  if (!pointAt(curves[row][0], epsilon)) return `The scores at ${at} are not computed yet.`;
  const right = (/** @type {CurvePoint | undefined} */ point) =>
    imagesRight(point?.accuracy ?? 0, transfer.count);
  const scores = curves[row].map((curve, column) => {
    const clean = epsilon ? ` (${right(curve[0])} when clean)` : "";
    return `${models[column]} is right on ${right(pointAt(curve, epsilon))}${clean}`;
  });
  const images = count(transfer.count, "image");
  const what = epsilon ? `made by ${attack} at ${at} to fool ${models[row]}` : "with no attack";
  const defence = transfer.defence ? ` Each model is behind ${transfer.defence}.` : "";
  return `Of ${images} ${what}, ${scores.join(", and ")}.${defence}`;
}

/** @type {(transfer: Transfer, row: number, epsilon: number, width: number) => Element} */
function curvesOf({ curves, stops, models }, row, epsilon, width) {
  const place = (/** @type {CurvePoint} */ point) => placeOn(stops, point.epsilon);
  return chart({
    label: `Accuracy on images made to fool ${models[row]}`,
    lines: curves[row].map((curve, column) => ({
      colour: seriesColour(column),
      points: curve.map((point) => [place(point), point.accuracy]),
      band: curve.map((point) => [place(point), point.low, point.high]),
      dots: true,
    })),
    xTicks: epsilonTicks(stops, width),
    yTicks: shareTicks(),
    xTitle: `epsilon, ${stops.unit_name}; the bands are 95% intervals`,
    marker: placeOn(stops, epsilon),
    width,
    height: 220,
  });
}

/** @param {Host<TransferChoice>} host */
function render(host) {
  const { model } = host;
  /** @type {Transfer} */
  let transfer;
  /** What Python was last asked for. @type {TransferChoice | null} */
  let asked = null;
  let [row, timer, width] = [0, 0, 560];

  const slider = epsilonSlider(model);
  const [matrix, plot, sentence] = [html("table.matrix"), html("div"), html("p.sentence")];
  const epsilonNow = () => transfer.stops.epsilons[epsilonIndex(model, transfer.stops)];

  function ask() {
    const curve = model.get("followed") ?? { attack: "", defended: false };
    asked = { curve, epsilon: model.get("epsilon") ?? null };
    choose(model, asked);
  }

  function followCard() {
    if (asked && JSON.stringify(asked.curve) !== JSON.stringify(model.get("followed"))) ask();
  }

  function followSlider() {
    clearTimeout(timer);
    if (!transfer) return;
    paint();
    const isScored = pointAt(transfer.curves[0][0], epsilonNow());
    if (asked && !isScored && asked.epsilon !== model.get("epsilon")) {
      timer = setTimeout(ask, REST_MS);
    }
  }

  /** @param {CurvePoint | undefined} point */
  function cellOf(point) {
    const style = `--lost: ${point ? Math.round(45 * (1 - point.accuracy)) : 0}%`;
    return html("td", { style }, point ? wholePercent(point.accuracy) : "…");
  }

  /** @param {number} chosen */
  function paint(chosen = row) {
    const { models, curves, stops } = transfer;
    const epsilon = epsilonNow();
    row = Math.min(chosen, models.length - 1);
    slider.show(stops);
    const heads = models.map((name, at) => html("th", swatch({ colour: seriesColour(at) }), name));
    const rows = models.map((name, at) => {
      const pick = button(name, () => paint(at), { "aria-pressed": String(at === row) });
      const cells = curves[at].map((curve) => cellOf(pointAt(curve, epsilon)));
      return html("tr", html("th", pick), cells);
    });
    put(matrix, html("tr", html("th.note", "attacked ↓, scored →"), heads), rows);
    put(plot, curvesOf(transfer, row, epsilon, width));
    put(sentence, describe(transfer, row, epsilon));
  }

  /** @param {Transfer} message */
  function draw(message) {
    transfer = message;
    width = Math.max(300, plot.clientWidth);
    followSlider();
  }

  const hint = html("span.note", "Does an attack on one of these models fool the others too?");
  return mount(host, {
    name: "transfer",
    title: "Transfer",
    empty: hasPython(model) && html(".tools", hint, button("Find out", ask)),
    body: [slider.node, html(".split.even", matrix, plot), sentence],
    draw,
    cleanups: [
      onChange(model, "epsilon", followSlider),
      onChange(model, "followed", followCard),
      () => clearTimeout(timer),
    ],
  });
}

export default { render };
