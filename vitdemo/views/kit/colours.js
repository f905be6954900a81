// From a map's values to colours, and the legend that says how.

import { html } from "./dom.js";
import { cellsOf, clamp } from "./numbers.js";
import { DIVERGING, SEQUENTIAL } from "./ramps.js";

/** @import { Grid } from "./types.js" */
/** @typedef {{ low: number, high: number, ramp: string[] }} Scale */

/** A map with negative values is centred on 0. @type {(map: Grid) => Scale} */
export function scaleOf(map) {
  const cells = cellsOf(map);
  const [low, high] = [Math.min(...cells), Math.max(...cells)];
  const peak = Math.max(-low, high);
  return low < 0 ? { low: -peak, high: peak, ramp: DIVERGING } : { low, high, ramp: SEQUENTIAL };
}

/** @type {(value: number, scale: Scale) => string} */
export function colourOf(value, { low, high, ramp }) {
  const share = clamp((value - low) / (high - low || 1), 0, 1);
  return ramp[Math.round(share * (ramp.length - 1))];
}

/**
 * @param {Scale} scale
 * @param {(value: number) => string} format
 */
export function legend({ low, high, ramp }, format = (value) => value.toPrecision(2)) {
  const stops = ramp.filter((_, index) => index % 7 === 0);
  const strip = html("span", { style: `background: linear-gradient(to right, ${stops})` });
  return html(".legend", format(low), strip, format(high));
}
