// The Attack card's chart and its legend: one model's curves, and the other models' in grey.

import { chart, seriesColour, shareTicks, swatch } from "./kit/chart.js";
import { html, put, rewrite } from "./kit/dom.js";
import { epsilonTicks, placeOn } from "./kit/epsilon.js";
import { clamp } from "./kit/numbers.js";
import { wholePercent } from "./kit/text.js";

/** @import { Stroke } from "./kit/chart.js" */
/** @import { AttackedModel, CurveChoice, CurvePoint, Robustness, Series } from "./messages.js" */

/**
 * @typedef {object} Entry
 * @property {string} label
 * @property {CurvePoint[]} curve
 * @property {string | null} choiceId What a click on it chooses. Null if it has no gallery.
 * @property {boolean} [faint] Whether it is another model's.
 */

const OTHERS_DASHES = ["6 4", "2 4", "10 3 2 3"];
const FEW_STOPS = 12; // a line with fewer has a dot at each

/** @param {CurveChoice} curve */
export const idOf = ({ attack, defended }) => (defended ? `${attack} defended` : attack);

/**
 * The lines of a model. Where it has only one, those of the other models stand beside it.
 * @type {(robustness: Robustness, model: string) => (Entry & Stroke)[]}
 */
export function entriesOf({ series: all, models, defence }, model) {
  const own = all.filter((each) => each.model === model);
  const attacks = [...new Set(own.map(({ attack }) => attack))];
  const inOrder = attacks.flatMap((attack) =>
    own.filter((each) => each.attack === attack).toSorted((a, b) => +a.defended - +b.defended),
  );
  const entries = inOrder.flatMap((series) => {
    const { attack_title: attack, curve, unaware } = series;
    const choiceId = idOf(series);
    const undefended = attacks.length > 1 ? `${attack}, no defence` : "No defence";
    if (!series.defended) return [{ label: defence ? undefended : attack, curve, choiceId }];
    const aware = { label: `${attack} knows it`, curve, choiceId };
    const ignoring = unaware && { label: `${attack} ignores it`, curve: unaware, choiceId: null };
    return ignoring ? [aware, ignoring] : [aware];
  });
  const coloured = entries.map((entry, place) => ({ ...entry, colour: seriesColour(place) }));
  if (entries.length !== 1) return coloured;

  const titleOf = (/** @type {string} */ name) => models.find((m) => m.name === name)?.title ?? "";
  const others = all
    .filter((each) => each.model !== model && idOf(each) === idOf(own[0]))
    .map((series, place) => ({
      label: titleOf(series.model),
      curve: series.curve,
      choiceId: null,
      faint: true,
      colour: "var(--soft)",
      dashes: OTHERS_DASHES[place % OTHERS_DASHES.length],
    }));
  return others.length ? [{ ...coloured[0], label: titleOf(model) }, ...others] : coloured;
}

/**
 * A curve with fewer stops than the slider has no value between them.
 * @type {(curve: CurvePoint[], epsilon: number) => string}
 */
export function accuracyAt(curve, epsilon) {
  const point = curve.find((each) => each.epsilon === epsilon);
  return point ? wholePercent(point.accuracy) : "–";
}

/** @param {(choiceId: string) => void} follow What a click in the legend does. */
export function curves(follow) {
  const [plot, legend] = [html(".plot"), html(".tools.curves")];
  /** @type {Robustness} */
  let robustness;
  /** @type {(Entry & Stroke)[]} */
  let entries = [];
  /** @type {string | null} */
  let followed = null;
  /** @type {ReturnType<typeof chart>} */
  let drawn;
  /** @type {(HTMLElement | null)[]} */
  let values = [];
  let [epsilon, listed] = [0, ""];

  function drawChart() {
    const { stops } = robustness;
    const width = Math.max(300, plot.clientWidth);
    const place = (/** @type {CurvePoint} */ point) => placeOn(stops, point.epsilon);
    const lines = entries.map(({ curve, choiceId, ...stroke }) => ({
      ...stroke,
      points: curve.map((point) => [place(point), point.accuracy]),
      band: choiceId === followed && curve.map((point) => [place(point), point.low, point.high]),
      dots: curve.length < FEW_STOPS && !stroke.faint,
    }));
    drawn = chart({
      label: "Accuracy against epsilon",
      lines,
      xTicks: epsilonTicks(stops, width),
      yTicks: shareTicks([0, 0.25, 0.5, 0.75, 1]),
      xTitle: `epsilon, ${stops.unit_name}; the band is a 95% interval`,
      marker: placeOn(stops, epsilon),
      width,
      height: clamp(0.37 * width, 190, 260),
    });
    put(plot, drawn);
  }

  /** It is kept while results stream in, as a new button would lose a click. */
  function drawLegend() {
    const own = entries.filter(({ faint }) => !faint);
    const now = JSON.stringify(entries.map(({ label, choiceId }) => [label, choiceId]));
    if (now !== listed) {
      listed = now;
      values = entries.map(() => (own.length > 1 ? html("b") : null));
      const keys = entries.map(({ choiceId, label, ...stroke }, place) => {
        const parts = [swatch(stroke), label, values[place]];
        if (choiceId === null || own.length === 1) return html("span.key", parts);
        const choice = { type: "button", "data-choice": "curve", "data-name": choiceId };
        return html("button.chip", { ...choice, onclick: () => follow(choiceId) }, parts);
      });
      put(legend, entries.length > 1 && keys);
    }
    for (const key of legend.querySelectorAll("button")) {
      key.ariaPressed = String(key.dataset.name === followed);
    }
  }

  /**
   * Gives the colour of the followed curve.
   * @type {(message: Robustness, model: AttackedModel, series: Series | undefined) => string}
   */
  function show(message, model, series) {
    robustness = message;
    entries = entriesOf(message, model.name);
    followed = series ? idOf(series) : null;
    drawChart();
    drawLegend();
    return entries.find(({ choiceId }) => choiceId === followed)?.colour ?? "var(--soft)";
  }

  /** @param {number} at */
  function mark(at) {
    epsilon = at;
    drawn.mark(placeOn(robustness.stops, at));
    for (const [place, value] of values.entries()) {
      if (value) rewrite(value, accuracyAt(entries[place].curve, at));
    }
  }

  const resizing = new ResizeObserver(() => robustness && plot.clientWidth && drawChart());
  resizing.observe(plot);
  return { node: html("div", plot, legend), show, mark, cleanup: () => resizing.disconnect() };
}
