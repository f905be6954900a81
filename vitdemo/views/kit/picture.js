// A photo with a map, a grid or marks over the part that the model saw.

import { colourOf, scaleOf } from "./colours.js";
import { assign, html, penOf } from "./dom.js";
import { clamp, range } from "./numbers.js";

/** @import { Framing } from "../messages.js" */
/** @import { Scale } from "./colours.js" */
/** @import { Grid } from "./types.js" */

/** @typedef {[x: number, y: number, width: number, height: number]} Rectangle */

/**
 * @typedef {object} Layers
 * @property {Grid | null} [map]
 * @property {Scale} [scale] By default the map's own.
 * @property {boolean} [blocky] Whether the map's cells have sharp edges.
 * @property {number[]} [grid] Rows and columns; by default the map's.
 * @property {boolean} [lines] Whether the grid is drawn.
 * @property {Iterable<number>} [covered] Cells that are greyed out.
 * @property {number | null} [marked]
 */

/** @type {(image: HTMLImageElement) => Framing} */
export const wholeOf = (image) => ({
  frame: image,
  box: [0, 0, image.naturalWidth, image.naturalHeight],
});

/** @type {(cell: number, area: Rectangle, grid: number[]) => Rectangle} */
export function rectangleOf(cell, [left, top, width, height], [rows, columns]) {
  const [across, down] = [width / columns, height / rows];
  return [left + (cell % columns) * across, top + Math.floor(cell / columns) * down, across, down];
}

/** @type {(x: number, y: number, area: Rectangle, grid: number[]) => number | null} */
export function cellUnder(x, y, [left, top, width, height], [rows, columns]) {
  const [across, down] = [(x - left) / width, (y - top) / height];
  if (across < 0 || across >= 1 || down < 0 || down >= 1) return null;
  return Math.floor(down * rows) * columns + Math.floor(across * columns);
}

/**
 * Null for a key that is no arrow.
 * @type {(cell: number, key: string, grid: number[]) => number | null}
 */
export function cellAfterKey(cell, key, [rows, columns]) {
  const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[key];
  return step ? clamp(cell + step, 0, rows * columns - 1) : null;
}

/** @type {(pen: CanvasRenderingContext2D, area: Rectangle) => void} */
function hatchOutside(pen, area) {
  const { width, height } = pen.canvas;
  const margins = new Path2D();
  margins.rect(0, 0, width, height);
  margins.rect(...area);
  pen.save();
  pen.clip(margins, "evenodd");
  Object.assign(pen, { fillStyle: "#808080b0", strokeStyle: "#fff7" });
  pen.fillRect(0, 0, width, height);
  for (let x = -height; x < width; x += 12) {
    pen.stroke(new Path2D(`M${x} ${height}L${x + height} 0`));
  }
  pen.restore();
}

/** One pixel for each cell. @type {(map: Grid, scale: Scale) => HTMLCanvasElement} */
function heatOf(map, scale) {
  const pen = penOf(html("canvas", { width: map[0].length, height: map.length }));
  for (const [y, row] of map.entries()) {
    for (const [x, value] of row.entries()) {
      pen.fillStyle = colourOf(value, scale);
      pen.fillRect(x, y, 1, 1);
    }
  }
  return pen.canvas;
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Rectangle} area
 * @param {HTMLCanvasElement} heat
 * @param {boolean} smooth
 */
function overlay(pen, area, heat, smooth) {
  pen.save();
  // The photo goes grey beneath a map, so that every colour seen is the map's.
  Object.assign(pen, { globalCompositeOperation: "saturation", fillStyle: "#888" });
  pen.fillRect(...area);
  Object.assign(pen, { globalCompositeOperation: "source-over", globalAlpha: 0.62 });
  Object.assign(pen, { imageSmoothingEnabled: smooth, imageSmoothingQuality: "high" });
  pen.drawImage(heat, ...area);
  pen.restore();
}

/**
 * @param {string} label
 * @param {number} longest The canvas's longer side, in pixels.
 */
export function picture(label, longest = 672) {
  const node = html("canvas.picture", { role: "img", "aria-label": label });
  const pen = penOf(node);
  /** @type {Rectangle} */
  let area = [0, 0, 1, 1];
  let grid = [1, 1];

  /** @type {(cell: number, strokeStyle: string, lineWidth: number) => void} */
  function outline(cell, strokeStyle, lineWidth) {
    Object.assign(pen, { strokeStyle, lineWidth }).strokeRect(...rectangleOf(cell, area, grid));
  }

  /** @type {(framing: Framing, layers?: Layers) => HTMLCanvasElement} */
  function show({ frame, box: [left, top, right, bottom] }, layers = {}) {
    const { map, scale, blocky, lines, covered = [], marked = null } = layers;
    const zoom = longest / Math.max(frame.naturalWidth, frame.naturalHeight);
    node.width = Math.max(1, Math.round(frame.naturalWidth * zoom));
    node.height = Math.max(1, Math.round(frame.naturalHeight * zoom));
    area = [left * zoom, top * zoom, (right - left) * zoom, (bottom - top) * zoom];
    grid = layers.grid ?? (map ? [map.length, map[0].length] : [1, 1]);

    pen.imageSmoothingEnabled = zoom < 6; // a tiny image is more honest as pixels than as a blur
    pen.drawImage(frame, 0, 0, node.width, node.height);
    hatchOutside(pen, area);
    if (map) overlay(pen, area, heatOf(map, scale ?? scaleOf(map)), !blocky);
    pen.fillStyle = "#808080";
    for (const cell of covered) pen.fillRect(...rectangleOf(cell, area, grid));
    if (lines) for (const cell of range(grid[0] * grid[1])) outline(cell, "#fff8", 1);
    if (marked !== null) {
      outline(marked, "#000", longest / 110);
      outline(marked, "#5eead4", longest / 200);
    }
    return node;
  }

  /** @param {MouseEvent} event */
  function cellAt({ clientX, clientY }) {
    const { left, top, width, height } = node.getBoundingClientRect();
    const [x, y] = [(clientX - left) / width, (clientY - top) / height];
    return cellUnder(x * node.width, y * node.height, area, grid);
  }

  /**
   * Arrow keys call `move`, and Enter or Space calls `press`.
   * @param {() => number | null} current
   * @param {(cell: number) => void} move
   * @param {(cell: number) => void} [press]
   */
  function onKeys(current, move, press) {
    assign(node, { tabindex: 0, role: "application" });
    node.addEventListener("keydown", (event) => {
      const cell = current() ?? 0;
      const next = cellAfterKey(cell, event.key, grid);
      if (next !== null) move(next);
      else if (press && (event.key === "Enter" || event.key === " ")) press(cell);
      else return;
      event.preventDefault();
    });
  }

  return { node, show, cellAt, onKeys };
}
