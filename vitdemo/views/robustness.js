// The robustness curves, the readout and the gallery, all moved by one slider.

import { chart, seriesColour, shareTicks, swatch } from "./kit/chart.js";
import { button } from "./kit/controls.js";
import { html, pressOnly, put } from "./kit/dom.js";
import { asFraction, epsilonIndex, epsilonSlider, inLevels } from "./kit/epsilon.js";
import { hasPython, mount } from "./kit/frame.js";
import { onChange } from "./kit/model.js";
import { clamp } from "./kit/numbers.js";
import { count, wholePercent, worded } from "./kit/text.js";

/** @import { Stroke } from "./kit/chart.js" */
/** @import { Host } from "./kit/types.js" */
/** @import { Check, Robustness, Series, TileOutcome, Update } from "./messages.js" */

const DASHES = [null, "7 4", "2 4", "10 3 2 3"];

/** @param {Series} series */
export const nameOf = ({ model, attack }) => `${model}, ${attack}`;

/**
 * The curve of the chosen name, or else the last model under the first attack.
 * @type {(all: Series[], chosen: string | null) => Series}
 */
export const followed = (all, chosen) =>
  all.find((each) => nameOf(each) === chosen) ??
  all.findLast((each) => each.attack === all[0].attack) ??
  all[0];

/**
 * A colour for each model, and dashes for each attack.
 * @type {(series: Series, all: Series[]) => Stroke}
 */
export function strokeOf(series, all) {
  /** @param {"model" | "attack"} key */
  const order = (key) => [...new Set(all.map((each) => each[key]))].indexOf(series[key]);
  return { colour: seriesColour(order("model")), dashes: DASHES[order("attack") % DASHES.length] };
}

/** @type {(low: number, high: number) => string} */
const between = (low, high) => `${Math.round(100 * low)} to ${wholePercent(high)}`;

/** A range, while some images are not settled. @type {(series: Series, index: number) => string} */
export function accuracyText(series, index) {
  const { right, unsettled, accuracy } = series.curve[index];
  return unsettled ? between(right / series.count, accuracy) : wholePercent(accuracy);
}

/** @type {(series: Series, index: number) => string} */
export function describe(series, index) {
  const { epsilon, right, unsettled, accuracy, low, high } = series.curve[index];
  const where = epsilon ? `At ${inLevels(epsilon)}` : "With no attack";
  const verb = `${right === 1 ? "is" : "are"}${epsilon ? " still" : ""}`;
  const tally = `${where}, ${right} of ${count(series.count, "image")} ${verb} right`;
  if (unsettled) return `${tally}, and ${unsettled} not yet settled.`;
  return `${tally} (${wholePercent(accuracy)}, ${between(low, high)}).`;
}

/** @type {(outcome: TileOutcome, index: number) => { state: string, text: string }} */
export function tileAt({ label, right, predicted }, index) {
  if (right[index] === null) return { state: "unsettled", text: `${label}?` };
  if (right[index]) return { state: "right", text: label };
  return { state: "broken", text: `✗ ${predicted[index]}` };
}

/** @type {(series: Series, cached: boolean) => string} */
function describeCost({ resolution, gradients, seconds, ...series }, cached) {
  const cost = `${count(gradients, "gradient")} in ${seconds.toFixed(1)} s`;
  return `Attacked at ${resolution}. ${cost}${cached || series.cached ? " (cached)" : ""}.`;
}

/** @param {Check} check */
const checkItem = ({ passed, text }) =>
  html("li", passed ? html("b.good", "✓") : html("b.bad", "!"), text);

/** @type {(robustness: Robustness, series: Series, index: number, width: number) => Element} */
function curves({ series: all, epsilons }, series, index, width) {
  return chart({
    label: "Accuracy against epsilon",
    lines: all.map((each) => ({
      ...strokeOf(each, all),
      points: each.curve.map(({ accuracy }, at) => [at, accuracy]),
      band: each === series && each.curve.map(({ low, high }, at) => [at, low, high]),
      dots: true,
      faint: each !== series,
    })),
    xTicks: epsilons.map((epsilon, at) => [at, width < 460 && at % 2 ? "" : asFraction(epsilon)]),
    yTicks: shareTicks([0, 0.25, 0.5, 0.75, 1]),
    xTitle: "epsilon, in 255ths; the band is a 95% interval",
    marker: index,
    width,
    height: clamp(0.5 * width, 230, 340),
  });
}

/** @type {(a: unknown[], b: unknown[] | undefined) => boolean} */
const same = (a, b) => a.length === b?.length && a.every((item, at) => item === b[at]);

/** @param {Robustness} robustness */
const tileKeys = ({ gallery }) => gallery.flatMap(({ name, image }) => [name, image.src]);

/** @param {Host} host */
function render(host) {
  const { model } = host;
  /** @type {Robustness} */
  let robustness;
  /** @type {string | null} */
  let chosen = null;
  let cached = false;

  const live = hasPython(model);
  const epsilon = epsilonSlider(model);
  const [readout, sentence, plot] = [html(".readout"), html("p.sentence"), html("div")];
  const [keys, gallery] = [html(".tools"), html(".gallery")];
  const [checks, footnote] = [html("ul.checks"), html("p.note")];

  function paint() {
    if (!robustness) return;
    const series = followed(robustness.series, chosen);
    const index = epsilonIndex(model, robustness.epsilons);
    const style = `color: ${strokeOf(series, robustness.series).colour}`;
    const accuracy = html("strong", { style }, accuracyText(series, index));
    epsilon.show(robustness.epsilons);
    put(readout, accuracy, html("span.note", nameOf(series)));
    put(sentence, describe(series, index));
    put(plot, curves(robustness, series, index, Math.max(300, plot.clientWidth)));
    for (const [place, outcome] of series.tiles.entries()) {
      const [tile, { state, text }] = [gallery.children[place], tileAt(outcome, index)];
      const title = `${outcome.label}: ${state}.${live ? " Click to look closely." : ""}`;
      Object.assign(tile, { className: state, title });
      tile.children[1].textContent = worded(text);
    }
  }

  /** @param {string | null} name */
  function followCurve(name) {
    chosen = name;
    const series = followed(robustness.series, chosen);
    model.set("followed_model", series.source);
    pressOnly(keys.children, robustness.series.indexOf(series));
    put(checks, series.checks.map(checkItem));
    put(footnote, `${describeCost(series, cached)} ${robustness.caveat}`);
    paint();
  }

  function drawKeys() {
    const buttons = robustness.series.map((each, _, all) =>
      button([swatch(strokeOf(each, all)), nameOf(each)], () => followCurve(nameOf(each))),
    );
    put(keys, buttons);
  }

  function drawGallery() {
    const tiles = robustness.gallery.map(({ name, image }) => {
      const parts = [image.cloneNode(), html("span")];
      const onclick = () => model.set("closeup_tile", { name });
      return live ? html("button", { onclick }, parts) : html("div", parts);
    });
    put(gallery, tiles);
  }

  /** @type {(message: Robustness, update: Update) => void} */
  function draw(message, update) {
    const before = robustness;
    [robustness, cached] = [message, update.cached];
    // Results stream in, so buttons are reused: a new one would lose the focus, or a click.
    if (!same(message.series.map(nameOf), before?.series.map(nameOf))) drawKeys();
    if (!same(tileKeys(message), before && tileKeys(before))) drawGallery();
    followCurve(chosen);
  }

  const resizing = new ResizeObserver(() => plot.clientWidth && paint());
  resizing.observe(host.el);
  const left = html("div", html(".lead", readout, sentence), plot, keys);
  return mount(host, {
    name: "robustness",
    title: "Accuracy under attack",
    strict: true,
    body: [epsilon.node, html(".split.even", left, gallery), checks, footnote],
    draw,
    cleanups: [onChange(model, "epsilon_index", paint), () => resizing.disconnect()],
  });
}

export default { render };
