// A photo's way through the model: patches, the token sequence, and each stage's shape.

import { legend } from "./kit/colours.js";
import { html, penOf, put, say } from "./kit/dom.js";
import { mount } from "./kit/frame.js";
import { titledBars } from "./kit/guesses.js";
import { range } from "./kit/numbers.js";
import { picture, rectangleOf } from "./kit/picture.js";
import { DIVERGING } from "./kit/ramps.js";
import { bold, count, placeOf, readoutName } from "./kit/text.js";

/** @import { Grid, Host, Sentence } from "./kit/types.js" */
/** @import { Anatomy } from "./messages.js" */

/**
 * How the photo is cut into patches.
 * @typedef {object} Cut
 * @property {number[]} size Height and width.
 * @property {number} patch
 * @property {number[]} grid
 * @property {boolean} own Whether the model cuts it so. If not, it is an illustration.
 */

const MAX_TOKENS = 400;
const TILE = 32;
const COSINES = { low: -1, high: 1, ramp: DIVERGING };

/** @type {(anatomy: Anatomy) => Cut} */
export function ownCut({ framing: { box }, layout: { grid } }) {
  const size = [box[3] - box[1], box[2] - box[0]];
  return { size, patch: size[0] / grid[0], grid, own: true };
}

/** @type {(own: Cut, zoom: number, wantedPatch: number) => Cut} */
export function recut(own, zoom, wantedPatch) {
  const size = own.size.map((side) => Math.round(side * zoom));
  const patch = Math.min(wantedPatch, ...size);
  if (size[0] === own.size[0] && patch === own.patch) return own;
  const grid = size.map((side) => Math.floor(side / patch));
  return { size: grid.map((cells) => cells * patch), patch, grid, own: false };
}

/** @param {Cut} own */
export function patchSizesFor({ size: [height], patch }) {
  const usual = [4, 8, 14, 16, 32, 56].filter((side) => side <= height / 2 && height / side <= 56);
  return [...new Set([patch, ...usual])].sort((a, b) => a - b);
}

/** @type {(anatomy: Anatomy, cut: Cut) => Sentence} */
export function describeCut(anatomy, { size, patch, grid, own }) {
  const patches = grid[0] * grid[1];
  return [
    bold(`N = HW/P² = ${size[0]} × ${size[1]} / ${patch}² = ${patches}`),
    ` patches, and ${count(patches + anatomy.layout.prefix, "token")} in all.`,
    !own && ` This is an illustration: ${anatomy.model} uses ${ownCut(anatomy).patch} px patches.`,
  ];
}

/** @type {(anatomy: Anatomy, cut: Cut, cell: number) => Sentence} */
export function describePatch({ layout, position_similarity }, { grid, own }, cell) {
  const coloured = own && position_similarity !== null;
  return [
    `The patch in ${placeOf(cell, grid)} is `,
    bold(`token ${layout.prefix + cell}`),
    coloured
      ? ". The colours show how similar its position embedding is to the others’ (cosine)."
      : ".",
  ];
}

/** @type {(anatomy: Anatomy, cut: Cut) => { name: string, shape: number[], note: string }[]} */
export function stagesOf(anatomy, { size, patch, grid }) {
  const { channels, width, layout, classes, has_cls, depth, heads } = anatomy;
  const patches = grid[0] * grid[1];
  const sequence = [patches + layout.prefix, width];
  const added = has_cls && layout.prefix === 1 ? "CLS token" : count(layout.prefix, "extra token");
  const stages = [
    { name: "Photo", shape: [channels, ...size], note: "resized and normalised" },
    { name: "Patches", shape: [patches, channels, patch, patch], note: "cut in reading order" },
    { name: "Flattened", shape: [patches, channels * patch * patch], note: "P·P·C numbers each" },
    { name: "Projected", shape: [patches, width], note: "to D, by one matrix" },
  ];
  if (layout.prefix > 0) {
    stages.push({ name: `+ ${added}`, shape: sequence, note: "learned, put in front" });
  }
  if (anatomy.position_similarity) {
    stages.push({ name: "+ Positions", shape: sequence, note: "learned, and added" });
  }
  return [
    ...stages,
    { name: count(depth, "block"), shape: sequence, note: `${heads} heads, then an MLP` },
    classes
      ? { name: "Head", shape: [classes], note: `logits, from ${readoutName(layout)}` }
      : { name: "Features", shape: [width], note: "no head" },
  ];
}

/** @type {(anatomy: Anatomy, cut: Cut, cell: number) => Grid | null} */
function similarityMap({ position_similarity }, { grid: [rows, columns], own }, cell) {
  if (!own || !position_similarity) return null;
  const cosines = position_similarity[cell];
  return range(rows).map((row) => cosines.subarray(row * columns, (row + 1) * columns));
}

/** @type {(anatomy: Anatomy, cut: Cut, onpoint: (cell: number) => void) => HTMLElement[]} */
function tokensOf({ framing, layout, has_cls }, { grid }, onpoint) {
  const [left, top, right, bottom] = framing.box;
  const patches = grid[0] * grid[1];
  const special = range(layout.prefix).map((place) =>
    html("span.special", has_cls && place < layout.read_tokens ? ["CLS", "DIST"][place] : "REG"),
  );
  const tiles = range(Math.min(patches, MAX_TOKENS)).map((cell) => {
    const tile = html("canvas", { width: TILE, height: TILE, onpointerenter: () => onpoint(cell) });
    const source = rectangleOf(cell, [left, top, right - left, bottom - top], grid);
    const pen = Object.assign(penOf(tile), { imageSmoothingEnabled: false });
    pen.drawImage(framing.frame, ...source, 0, 0, TILE, TILE);
    return tile;
  });
  const rest = patches > MAX_TOKENS ? [html("span.note", `and ${patches - MAX_TOKENS} more`)] : [];
  return [...special, ...tiles, ...rest];
}

/** @param {Anatomy} anatomy */
const predictionOf = ({ model, top, unfamiliar }) =>
  top.length
    ? titledBars(`What ${model} sees`, top, unfamiliar)
    : html("p.note", `${model} is a backbone, with no classifier.`);

/** @param {Anatomy} anatomy */
const filtersOf = ({ filters }) =>
  filters.length > 0 && [
    html("h3", "The projection’s main filters"),
    html(
      ".filters",
      filters.map((image) => image.cloneNode()),
    ),
    html(
      "p.note",
      "Each patch is compared with patterns like these. They are the filters’ principal components.",
    ),
  ];

/** @type {(value: number, pixels: number, chosen: boolean) => HTMLOptionElement} */
const option = (value, pixels, chosen) =>
  html("option", { value, selected: chosen && "" }, `${Math.round(pixels)} px`);

/** @param {Host} host */
function render(host) {
  /** @type {Anatomy} */
  let anatomy;
  /** @type {Cut} */
  let cut;
  /** @type {number | null} */
  let pointed = null;

  const photo = picture("The photo with its patch grid. Arrow keys move between patches.");
  const [sentence, scale, prediction] = [html("p.sentence"), html(".reserved"), html("div")];
  const [sequence, stages, filters] = [html(".sequence"), html("ol.stages"), html("div")];
  const sizes = html("select", { "aria-label": "Image size", onchange: drawCut });
  const patchSizes = html("select", { "aria-label": "Patch size", onchange: drawCut });

  /** @param {number | null} cell */
  function point(cell) {
    pointed = cell;
    const map = cell === null ? null : similarityMap(anatomy, cut, cell);
    const layers = { grid: cut.grid, lines: true, map, scale: COSINES, blocky: true, marked: cell };
    photo.show(anatomy.framing, layers);
    const hint = html("p.note", "Point at a patch to find it in the sequence.");
    put(scale, map ? legend(COSINES, String) : hint);
    say(sentence, cell === null ? describeCut(anatomy, cut) : describePatch(anatomy, cut, cell));
    sequence.querySelector(".marked")?.classList.remove("marked");
    if (cell !== null && cell < MAX_TOKENS) {
      sequence.children[anatomy.layout.prefix + cell].classList.add("marked");
    }
  }

  function drawCut() {
    cut = recut(ownCut(anatomy), Number(sizes.value), Number(patchSizes.value));
    const items = stagesOf(anatomy, cut).map(({ name, shape, note }) =>
      html("li", html("b", name), html("code", shape.join("×")), html("span.note", note)),
    );
    put(stages, items);
    put(sequence, tokensOf(anatomy, cut, point));
    point(null);
  }

  /** @param {Anatomy} message */
  function draw(message) {
    anatomy = message;
    const own = ownCut(anatomy);
    put(prediction, predictionOf(anatomy));
    put(filters, filtersOf(anatomy));
    put(sizes, option(0.5, own.size[1] / 2, false), option(1, own.size[1], true));
    put(
      patchSizes,
      patchSizesFor(own).map((side) => option(side, side, side === own.patch)),
    );
    drawCut();
  }

  photo.node.addEventListener("pointermove", (event) => {
    if (photo.cellAt(event) !== pointed) point(photo.cellAt(event));
  });
  photo.node.addEventListener("pointerdown", (event) => point(photo.cellAt(event)));
  photo.onKeys(() => pointed, point);
  for (const node of /** @type {HTMLElement[]} */ ([photo.node, sequence])) {
    node.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && point(null));
  }

  const choices = html(
    ".tools",
    html("label", "Image ", sizes),
    html("label", "Patch ", patchSizes),
  );
  const tokens = html("div", html(".spread", html("h3", "The token sequence"), choices), sequence);
  const figure = html(
    "figure",
    photo.node,
    photo.arrows(() => pointed, point),
    scale,
    sentence,
  );
  const body = [html(".split", figure, html(".stack", prediction, tokens)), stages, filters];
  return mount(host, { name: "anatomy", title: "From pixels to logits", body, draw });
}

export default { render };
