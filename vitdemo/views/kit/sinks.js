// Sink tokens: saying what they are, and leaving them out of a map.

import { bold, count, wholePercent } from "./text.js";

/** @import { Sinks } from "../messages.js" */
/** @import { Grid, Sentence } from "./types.js" */

const LONG = 3; // times the median patch, from which a token's length is worth a mention

/** @type {(sinks: Sinks) => Sentence} */
export function describeSinks({ patches, layer, share, length }) {
  if (!patches.length) return ["No patch is a sink here."];
  const one = patches.length === 1;
  return [
    bold(`× marks ${count(patches.length, "sink")}`),
    `: ${one ? "a patch" : "patches"} that ${one ? "draws" : "draw"} attention, whatever the photo `,
    `shows there. ${one ? "It takes" : "They take"} ${wholePercent(share)} of layer ${layer + 1}’s`,
    " attention",
    length >= LONG && `, and a token there has up to ${Math.round(length)} times the usual norm`,
    ".",
  ];
}

/** @type {(map: Grid, cells: number[]) => Grid} */
export const withoutCells = (map, cells) =>
  map.map((row, y) => row.map((value, x) => (cells.includes(y * row.length + x) ? 0 : value)));
