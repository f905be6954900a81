// The epsilon slider. Its position lives in the model, so linked views move together.

import { slider } from "./controls.js";
import { html } from "./dom.js";
import { clamp, indexOfLeast } from "./numbers.js";

/** @import { Model } from "./types.js" */

/** @param {number} epsilon */
const rounded = (epsilon) => String(Number(epsilon.toPrecision(3)));

/** @param {number} epsilon In 255ths, as everywhere here. */
export const inLevels = (epsilon) => `${rounded(epsilon)}/255`;

/** For an axis: 0.25 reads "1/4". @param {number} epsilon */
export const asFraction = (epsilon) =>
  epsilon < 1 && Number.isInteger(1 / epsilon) ? `1/${1 / epsilon}` : rounded(epsilon);

/**
 * The index nearest to a text such as "2", "0,5", "1/4" or "2/255". Null if it is no epsilon.
 * @type {(text: string, epsilons: number[]) => number | null}
 */
export function nearestIndex(text, epsilons) {
  const plain = text.replace(",", ".").replace(/\/\s*255$/, "");
  const [top, bottom = 1] = plain.split("/").map(Number);
  const wanted = top / bottom;
  if (!Number.isFinite(wanted) || wanted < 0) return null;
  // The stops double, so the nearest is nearest in ratio.
  return indexOfLeast(epsilons.map((at) => Math.abs(Math.log((at + 0.005) / (wanted + 0.005)))));
}

/** @type {(model: Model, epsilons: number[]) => number} */
export const epsilonIndex = (model, epsilons) =>
  clamp(model.get("epsilon_index") ?? 0, 0, epsilons.length - 1);

/** @param {Model} model */
export function epsilonSlider(model) {
  const track = slider("Epsilon", (index) => model.set("epsilon_index", index));
  const box = html("input", { type: "text", "aria-label": "Epsilon in 255ths", onchange: typed });
  let epsilons = [0];
  /** @type {number | null} */
  let inBox = null;

  function typed() {
    const index = nearestIndex(box.value, epsilons);
    inBox = null;
    if (index !== null) model.set("epsilon_index", index);
    show(epsilons);
  }

  /** @param {number[]} stops */
  function show(stops) {
    epsilons = stops;
    const index = epsilonIndex(model, epsilons);
    track.show(index, epsilons.length - 1, inLevels(epsilons[index]));
    // A result that streams in must not overwrite what is being typed.
    if (inBox !== epsilons[index]) box.value = rounded(epsilons[index]);
    inBox = epsilons[index];
  }

  return { node: html(".epsilon", track.node, html("label", box, "/255")), show };
}
