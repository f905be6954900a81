// The robustness curves, the readout and the gallery, all moved by one slider.

import { chart, seriesColour, shareTicks, swatch } from "./kit/chart.js";
import { button } from "./kit/controls.js";
import { html, pressOnly, put, rewrite } from "./kit/dom.js";
import { epsilonIndex, epsilonSlider, epsilonTicks, placesOf, withUnit } from "./kit/epsilon.js";
import { hasCloseups, mount } from "./kit/frame.js";
import { onChange } from "./kit/model.js";
import { clamp } from "./kit/numbers.js";
import { count, wholePercent } from "./kit/text.js";
import { gallery } from "./robustness.gallery.js";

/** @import { Stroke } from "./kit/chart.js" */
/** @import { Host } from "./kit/types.js" */
/** @import { Check, Robustness, Series, Stops, Update } from "./messages.js" */

const DASHES = [null, "7 4", "2 4", "10 3 2 3"];

/** @param {Series} series */
export const nameOf = ({ model, attack }) => `${model}, ${attack}`;

/**
 * The curve of the chosen name, or else the first of those with the most images.
 * @type {(all: Series[], chosen: string | null) => Series}
 */
export const followed = (all, chosen) =>
  all.find((each) => nameOf(each) === chosen) ?? all.reduce((a, b) => (b.count > a.count ? b : a));

/**
 * A colour for each model, and dashes for each attack.
 * @type {(series: Series, all: Series[]) => Stroke}
 */
export function strokeOf(series, all) {
  /** @param {"model" | "attack"} key */
  const order = (key) => [...new Set(all.map((each) => each[key]))].indexOf(series[key]);
  return { colour: seriesColour(order("model")), dashes: DASHES[order("attack") % DASHES.length] };
}

/** @type {(series: Series, index: number) => string} */
export const accuracyText = ({ curve }, index) =>
  curve[index].unsettled ? "…" : wholePercent(curve[index].accuracy);

/** @type {(series: Series, stops: Stops, index: number) => string} */
export function describe(series, stops, index) {
  const { epsilon, right, unsettled, low, high } = series.curve[index];
  const where = epsilon ? `At ${withUnit(epsilon, stops)}` : "With no attack";
  const images = count(series.count, "image");
  if (unsettled) return `${where} there is no result yet: ${unsettled} of ${images} to settle.`;
  const verb = `${right === 1 ? "is" : "are"}${epsilon ? " still" : ""}`;
  const interval = `${Math.round(100 * low)} to ${wholePercent(high)}`;
  return `${where}, ${right} of ${images} ${verb} right (95% interval: ${interval}).`;
}

/**
 * The settled stops, in runs. A line may bridge one doubling, and no more.
 * @type {(series: Series, places: number[]) => number[][]}
 */
export function settledRuns({ curve }, places) {
  const runs = /** @type {number[][]} */ ([]);
  for (const [index, { unsettled }] of curve.entries()) {
    if (unsettled) continue;
    const last = runs.at(-1)?.at(-1) ?? -2;
    if (index - last === 1 || places[index] - places[last] < 1.001) runs.at(-1)?.push(index);
    else runs.push([index]);
  }
  return runs;
}

/** @type {(series: Series, cached: boolean) => string} */
function describeCost({ resolution, gradients, seconds, ...series }, cached) {
  const cost = `${count(gradients, "gradient")} in ${seconds.toFixed(1)} s`;
  return `Attacked at ${resolution}. ${cost}${cached || series.cached ? " (cached)" : ""}.`;
}

/** @param {Check} check */
const checkItem = ({ text }) => html("li", html("b.good", "✓"), text);

/**
 * @param {Robustness} robustness
 * @param {Series} series
 * @param {number} width
 */
function curves({ series: all, stops }, series, width) {
  const places = placesOf(stops);
  const lines = all.flatMap((each) =>
    settledRuns(each, places).map((run) => ({
      ...strokeOf(each, all),
      points: run.map((at) => [places[at], each.curve[at].accuracy]),
      band:
        each === series && run.map((at) => [places[at], each.curve[at].low, each.curve[at].high]),
      dots: run.length < 12,
      faint: each !== series,
    })),
  );
  return chart({
    label: "Accuracy against epsilon",
    lines,
    xTicks: epsilonTicks(stops, width),
    yTicks: shareTicks([0, 0.25, 0.5, 0.75, 1]),
    xTitle: `epsilon, ${stops.unit_name}; the band is a 95% interval`,
    marker: places[0],
    width,
    height: clamp(0.36 * width, 210, 260),
  });
}

/** @param {Host} host */
function render(host) {
  const { model } = host;
  /** @type {Robustness} */
  let robustness;
  /** @type {Series} */
  let series;
  /** @type {ReturnType<typeof curves>} */
  let drawn;
  /** @type {string | null} */
  let chosen = null;
  let [cached, names] = [false, ""];

  const epsilon = epsilonSlider(model);
  const tiles = gallery(hasCloseups(model) ? (name) => model.set("closeup_tile", name) : null);
  const [accuracy, name, sentence] = [html("strong"), html("span.note"), html("p.sentence")];
  const [plot, keys, tilesNote] = [html(".plot"), html(".tools"), html("p.note")];
  const [warnings, checks, footnote] = [html("div"), html("ul.checks"), html("p.note")];

  function paint() {
    if (!robustness) return;
    const index = epsilonIndex(model, robustness.stops);
    epsilon.show(robustness.stops);
    rewrite(accuracy, accuracyText(series, index));
    rewrite(sentence, describe(series, robustness.stops, index));
    drawn.mark(placesOf(robustness.stops)[index]);
    tiles.paint(series.tiles, index);
  }

  function drawCurves() {
    drawn = curves(robustness, series, Math.max(300, plot.clientWidth));
    put(plot, drawn);
    paint();
  }

  /** @param {string | null} wanted */
  function followCurve(wanted) {
    [chosen, series] = [wanted, followed(robustness.series, wanted)];
    const now = { search: series.search, chosen: nameOf(series) === chosen };
    if (JSON.stringify(now) !== JSON.stringify(model.get("followed"))) model.set("followed", now);
    accuracy.style.color = strokeOf(series, robustness.series).colour;
    put(name, nameOf(series));
    pressOnly(keys.children, robustness.series.indexOf(series));
    const failed = series.checks.filter(({ passed }) => !passed);
    put(
      warnings,
      failed.map(({ text }) => html("p.notice", text)),
    ).hidden = !failed.length;
    put(checks, series.checks.filter(({ passed }) => passed).map(checkItem));
    put(footnote, `${describeCost(series, cached)} ${robustness.caveat}`);
    const which = series.tiles.length < series.count ? `The first ${series.tiles.length}. ` : "";
    put(tilesNote, which, "Red is wrong.", hasCloseups(model) && " Click one to see it up close.");
    tiles.fill(series.tiles, robustness.thumbnails);
    tiles.point(model.get("closeup_tile"));
    drawCurves();
  }

  /** @type {(message: Robustness, update: Update) => void} */
  function draw(message, update) {
    [robustness, cached] = [message, update.cached];
    if (names !== String(message.series.map(nameOf))) {
      names = String(message.series.map(nameOf));
      const buttons = message.series.map((each, _, all) =>
        button([swatch(strokeOf(each, all)), nameOf(each)], () => followCurve(nameOf(each))),
      );
      put(keys, buttons);
    }
    followCurve(chosen);
  }

  const resizing = new ResizeObserver(() => robustness && plot.clientWidth && drawCurves());
  resizing.observe(host.el);
  const left = html("div", html(".lead", html(".readout", accuracy, name), sentence), plot, keys);
  const both = html(".split.even", left, html("div", tiles.node, tilesNote));
  return mount(host, {
    name: "robustness",
    title: "Accuracy under attack",
    strict: true,
    body: [epsilon.node, warnings, both, checks, footnote],
    draw,
    cleanups: [
      onChange(model, "epsilon", paint),
      onChange(model, "closeup_tile", () => tiles.point(model.get("closeup_tile"))),
      () => resizing.disconnect(),
    ],
  });
}

export default { render };
