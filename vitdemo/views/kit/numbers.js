/** @import { Grid } from "./types.js" */

/** @param {number} count */
export const range = (count) => Array.from({ length: count }, (_, index) => index);

/** @type {(value: number, low: number, high: number) => number} */
export const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

/** @param {Iterable<number>} values */
export const sum = (values) => [...values].reduce((total, value) => total + value, 0);

/** @param {number[] | Float32Array} values */
export const mean = (values) => sum(values) / values.length;

/** @param {number[]} values */
export const indexOfLeast = (values) => values.indexOf(Math.min(...values));

/** A map's values in reading order. @param {Grid} map */
export const cellsOf = (map) => map.flatMap((row) => [...row]);
