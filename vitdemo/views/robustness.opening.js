// Where the Attack card stands before the visitor touches it: on an image whose label has flipped.

import { isRightAt } from "./robustness.gallery.js";

/** @import { AttackedModel, Robustness, Series, Stops, Tile } from "./messages.js" */

/** Only the first tiles count, so that a curve opens in one place however far it has grown. */
const SAMPLE = 20;

/** @param {Tile[]} tiles */
const rightWhenClean = (tiles) => tiles.slice(0, SAMPLE).filter((tile) => isRightAt(tile, 0));

/**
 * A zero-shot model if its curve is there already, and else the first model that has one.
 * @type {(robustness: Robustness) => AttackedModel}
 */
export function openingModel({ models, series }) {
  const ready = models.filter(({ name }) => series.some(({ model }) => model === name));
  return ready.find(({ zero_shot }) => zero_shot) ?? ready[0] ?? models[0];
}

/**
 * The first stop from `index` on whose epsilon is a power of two, or else `index` itself.
 * @type {(index: number, stops: Stops) => number}
 */
export function stopFrom(index, { epsilons }) {
  const round = epsilons.findIndex((at, stop) => stop >= index && Number.isInteger(Math.log2(at)));
  return round < 0 ? index : round;
}

/**
 * A round epsilon near the one at which half of the images that were right are wrong.
 * @param {Series} series
 */
export function openingIndex({ tiles, stops }) {
  const right = rightWhenClean(tiles);
  const halved = stops.epsilons.findIndex(
    (_, index) => index > 0 && 2 * right.filter((t) => isRightAt(t, index)).length <= right.length,
  );
  if (halved < 0) return stops.epsilons.length - 1;
  const near = stops.epsilons.findIndex((at) => at * Math.SQRT2 > stops.epsilons[halved] * 1.001);
  return stopFrom(near, stops);
}

/**
 * The name of the tile that flipped last before this stop, so a short move shows both answers.
 * @type {(tiles: Tile[], index: number) => string}
 */
export function exampleAt(tiles, index) {
  const right = rightWhenClean(tiles);
  const flipped = right.filter((tile) => !isRightAt(tile, index));
  const [latest] = flipped.toSorted((a, b) => b.answers[1].since - a.answers[1].since);
  return (latest ?? right[0] ?? tiles[0]).name;
}
