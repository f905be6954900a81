// Numbers and names as words.

/** @import { TokenLayout } from "../messages.js" */

/** @type {(bold: string, mood?: string) => { bold: string, mood?: string }} */
export const bold = (bold, mood) => ({ bold, mood });

/** With commas between the thousands. */
export const { format: grouped } = new Intl.NumberFormat("en");

/** @type {(number: number, one: string, many?: string) => string} */
export const count = (number, one, many = `${one}s`) =>
  `${grouped(number)} ${number === 1 ? one : many}`;

/** A class folder's name as words. @param {string} label */
export const worded = (label) => label.replaceAll(/_+/g, " ");

/** @param {string} label */
export const quoted = (label) => `“${worded(label)}”`;

/** @param {number} share */
export const wholePercent = (share) => `${Math.round(100 * share)}%`;

/** A share above zero never reads as zero. @param {number} share */
export function percent(share) {
  if (share > 0 && share < 1e-5) return "<0.001%";
  return `${(100 * share).toFixed(share > 0 && share < 0.001 ? 3 : 1)}%`;
}

/**
 * With as many more decimals as it takes for values that differ to look different.
 * @type {(values: number[], decimals: number) => string[]}
 */
export function distinctly(values, decimals) {
  const texts = values.map((value) => value.toFixed(decimals));
  const enough = new Set(texts).size === new Set(values).size || decimals >= 8;
  return enough ? texts : distinctly(values, decimals + 1);
}

/** @type {(cell: number, grid: number[]) => string} */
export const placeOf = (cell, [, columns]) =>
  `row ${Math.floor(cell / columns) + 1}, column ${(cell % columns) + 1}`;

/** What the head of a model with this layout reads. @param {TokenLayout} layout */
export function readoutName({ pooling, read_tokens }) {
  const tokens = read_tokens > 1 ? "the CLS and distillation tokens" : "the CLS token";
  const names = {
    token: tokens,
    mean: "the mean patch",
    "token and mean": `${tokens} with the mean patch`,
    attention: "the pooling head",
  };
  return names[pooling];
}
