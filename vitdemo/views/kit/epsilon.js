// The epsilon slider and axis. The epsilon lives in the model, so linked views move together.

import { button, slider } from "./controls.js";
import { html, put } from "./dom.js";
import { indexOfLeast } from "./numbers.js";
import { grouped } from "./text.js";

/** @import { Stops } from "../messages.js" */
/** @import { Tick } from "./chart.js" */
/** @import { Model } from "./types.js" */

const PLAY_MS = 6000;

/** As `written` in norms.py. @param {number} epsilon */
export const written = (epsilon) => String(Number((epsilon * (1 + 1e-9)).toPrecision(3)));

/** @type {(epsilon: number, stops: Stops) => string} */
export const withUnit = (epsilon, { suffix }) => `${written(epsilon)}${suffix}`;

/** Nearest in ratio, since the stops double. @type {(wanted: number, all: number[]) => number} */
const nearest = (wanted, all) =>
  wanted ? indexOfLeast(all.map((at) => Math.abs(Math.log((at || 1e-30) / wanted)))) : 0;

/**
 * The index nearest to a text such as "2", "0,5", "1/4" or "2/255". Null if it is no epsilon.
 * @type {(text: string, epsilons: number[]) => number | null}
 */
export function nearestIndex(text, epsilons) {
  const plain = text.replace(",", ".").replace(/\/\s*255$/, "");
  const [top, bottom = 1] = plain.split("/").map(Number);
  const wanted = top / bottom;
  return Number.isFinite(wanted) && wanted >= 0 ? nearest(wanted, epsilons) : null;
}

/**
 * Until it is moved, the slider stands where an attack is under way: at 1/255 by default.
 * @type {(model: Model, stops: Stops) => number}
 */
export const epsilonIndex = (model, { epsilons }) =>
  nearest(model.get("epsilon") ?? epsilons[epsilons.length - 1] / 16, epsilons);

/**
 * On an axis of doublings, with 0 one before the first.
 * @type {(stops: Stops, epsilon: number) => number}
 */
export const placeOn = ({ epsilons }, epsilon) => Math.log2(epsilon || epsilons[1] / 2);

/** @type {(stops: Stops) => number[]} */
export const placesOf = (stops) => stops.epsilons.map((epsilon) => placeOn(stops, epsilon));

/** A random model's is no whole number. @type {(accuracy: number, images: number) => string} */
export const imagesRight = (accuracy, images) => grouped(Math.round(10 * accuracy * images) / 10);

/** @param {number} epsilon */
const tickText = (epsilon) =>
  epsilon < 1 && Number.isInteger(Math.log2(epsilon)) ? `1/${1 / epsilon}` : written(epsilon);

/** @type {(stops: Stops, width: number) => Tick[]} */
export function epsilonTicks(stops, width) {
  const places = placesOf(stops);
  const apart = 0.999 * Math.ceil((48 * (places[places.length - 1] - places[0])) / width);
  let last = Number.POSITIVE_INFINITY;
  const ticks = /** @type {Tick[]} */ ([]);
  for (const [index, place] of [...places.entries()].reverse()) {
    if (index && ticks.length && Math.min(last - place, place - places[0]) < apart) continue;
    ticks.unshift([place, tickText(stops.epsilons[index])]);
    last = place;
  }
  return ticks;
}

/** @param {Model} model */
export function epsilonSlider(model) {
  /** @type {Stops} */
  let stops;
  /** @type {number | null} */
  let inBox = null;
  let timer = 0;

  const moveTo = (/** @type {number} */ index) => model.set("epsilon", stops.epsilons[index]);
  const track = slider("Epsilon", (index) => {
    pause();
    moveTo(index);
  });
  const box = html("input", { type: "text", "aria-label": "Epsilon, typed", onchange: typed });
  const [unit, play] = [html("span"), button("Play", () => (timer ? pause() : start()))];

  function typed() {
    const index = nearestIndex(box.value, stops.epsilons);
    inBox = null;
    if (index !== null) moveTo(index);
    show(stops);
  }

  function start() {
    const last = stops.epsilons.length - 1;
    const step = () => {
      const next = epsilonIndex(model, stops) + 1;
      if (next <= last) moveTo(next);
      if (next >= last || !play.isConnected) pause();
    };
    moveTo(0);
    timer = setInterval(step, PLAY_MS / last);
    put(play, "Pause");
  }

  function pause() {
    clearInterval(timer);
    if (timer) put(play, "Play");
    timer = 0;
  }

  /** @param {Stops} shown */
  function show(shown) {
    stops = shown;
    const index = epsilonIndex(model, stops);
    const epsilon = stops.epsilons[index];
    track.show(index, stops.epsilons.length - 1, withUnit(epsilon, stops));
    if (unit.textContent !== stops.suffix) unit.textContent = stops.suffix;
    // A result that streams in must not overwrite what is being typed.
    if (inBox !== epsilon) box.value = written(epsilon);
    inBox = epsilon;
  }

  return { node: html(".epsilon", play, track.node, html("label", box, unit)), show };
}
