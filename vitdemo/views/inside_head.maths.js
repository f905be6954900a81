// One head's arithmetic, worked out here from its operands, so that every number shown is the sum's.

import { sum } from "./kit/numbers.js";

/** @import { InsideHead } from "./messages.js" */

/** @type {(first: Float32Array, second: Float32Array) => number[]} */
export const products = (first, second) => Array.from(first, (value, at) => value * second[at]);

/** @param {Iterable<number>} vector */
export const lengthOf = (vector) => Math.hypot(...vector);

/** @type {(first: Float32Array, second: Float32Array) => number} */
export const cosine = (first, second) =>
  sum(products(first, second)) / (lengthOf(first) * lengthOf(second) || 1);

/**
 * Each of the lists has a number for every key.
 * @param {Pick<InsideHead, "query" | "keys" | "values" | "scale" | "bias">} head
 */
export function attend({ query, keys, values, scale, bias }) {
  const dots = keys.map((key) => sum(products(query, key)));
  const scores = dots.map((dot, at) => dot * scale + (bias?.[at] ?? 0));
  const top = Math.max(...scores); // taken from every score, so that no power overflows
  const powers = scores.map((score) => Math.exp(score - top));
  const total = sum(powers);
  const weights = powers.map((power) => power / total);
  const mixed = Array.from(values[0], (_, at) => sum(values.map((v, key) => weights[key] * v[at])));
  return { dots, scores, top, powers, total, weights, mixed };
}
