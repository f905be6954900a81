// A photo with a map, a grid or marks over the part that the model saw.

import { colourOf, scaleOf } from "./colours.js";
import { button } from "./controls.js";
import { assign, html, penOf } from "./dom.js";
import { cellsOf, clamp, range } from "./numbers.js";

/** @import { Framing } from "../messages.js" */
/** @import { Scale } from "./colours.js" */
/** @import { Grid } from "./types.js" */

/** @typedef {[x: number, y: number, width: number, height: number]} Rectangle */

/** @typedef {{ clientX: number, clientY: number }} Point */

/**
 * @typedef {object} Layers
 * @property {Grid | null} [map]
 * @property {Scale} [scale] By default the map's own.
 * @property {boolean} [blocky] Whether the map's cells have sharp edges.
 * @property {number[]} [grid] Rows and columns; by default the map's.
 * @property {boolean} [lines] Whether the grid is drawn.
 * @property {Iterable<number>} [covered] Cells that are greyed out.
 * @property {Iterable<number>} [crossed] Cells that get an ×.
 * @property {((cell: number) => string) | null} [tint] Each cell's own colour, in place of a map.
 * @property {{ cell: number, text: string, colour: string }[]} [names] Written on the picture.
 * @property {number | null} [marked]
 * @property {number | null} [pointed] A second cell, outlined in another colour.
 */

const PHONE = "(max-width: 800px)";
const ARROWS = { Left: "←", Up: "↑", Down: "↓", Right: "→" };

/** @type {(image: HTMLImageElement) => Framing} */
export const wholeOf = (image) => ({
  frame: image,
  box: [0, 0, image.naturalWidth, image.naturalHeight],
  stretch: 1,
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

/** A point for each pixel of a stroke. @type {(from: Point, to: Point) => Point[]} */
export function pointsAlong(from, to) {
  const [across, down] = [to.clientX - from.clientX, to.clientY - from.clientY];
  const steps = Math.max(1, Math.ceil(Math.hypot(across, down)));
  return range(steps).map((step) => ({
    clientX: from.clientX + (across * (step + 1)) / steps,
    clientY: from.clientY + (down * (step + 1)) / steps,
  }));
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

/**
 * One pixel for each cell.
 * @type {(grid: number[], tint: (cell: number) => string) => HTMLCanvasElement}
 */
function heatOf([rows, columns], tint) {
  const pen = penOf(html("canvas", { width: columns, height: rows }));
  for (const cell of range(rows * columns)) {
    pen.fillStyle = tint(cell);
    pen.fillRect(cell % columns, Math.floor(cell / columns), 1, 1);
  }
  return pen.canvas;
}

/** @type {(map: Grid, scale: Scale) => (cell: number) => string} */
function tintOf(map, scale) {
  const cells = cellsOf(map);
  return (cell) => colourOf(cells[cell], scale);
}

/** @type {(pen: CanvasRenderingContext2D, rectangle: Rectangle) => void} */
function cross(pen, [left, top, width, height]) {
  const side = Math.min(width, height);
  const [x, y, arm] = [left + width / 2, top + height / 2, side / 4];
  const [span, back] = [2 * arm, -2 * arm];
  const path = new Path2D(`M${x - arm} ${y - arm}l${span} ${span}m0 ${back}l${back} ${span}`);
  Object.assign(pen, { lineCap: "round", strokeStyle: "#000", lineWidth: side / 6 }).stroke(path);
  Object.assign(pen, { strokeStyle: "#fff", lineWidth: side / 13 }).stroke(path);
}

/**
 * Writes a name by its cell, inside the picture and clear of those already `taken`.
 * @param {CanvasRenderingContext2D} pen
 * @param {{ text: string, colour: string }} name
 * @param {Rectangle} cell
 * @param {Rectangle[]} taken
 */
function write(pen, { text, colour }, [x, y], taken) {
  const { width, height } = pen.canvas;
  const size = Math.max(width, height) / 28;
  Object.assign(pen, { font: `600 ${size}px system-ui, sans-serif`, textBaseline: "middle" });
  const short = text.length > 24 ? `${text.slice(0, 23)}…` : text;
  const [wide, high] = [pen.measureText(short).width + size, 1.5 * size];
  const left = clamp(x - wide / 2, 0, width - wide);
  const isClear = (/** @type {number} */ top) =>
    taken.every(([l, t, w]) => Math.abs(t - top) >= high || l > left + wide || l + w < left);
  const tops = [0, 1, -1, 2, -2].map((step) => clamp(y + (step - 0.5) * high, 0, height - high));
  const top = tops.find(isClear) ?? tops[0];
  taken.push([left, top, wide, high]);
  Object.assign(pen, { fillStyle: "#000c" }).fillRect(left, top, wide, high);
  Object.assign(pen, { fillStyle: colour }).fillRect(left, top, size / 3, high);
  Object.assign(pen, { fillStyle: "#fff" }).fillText(short, left + 0.65 * size, top + high / 2);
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
  let isPickable = false;

  /** @type {(cell: number, strokeStyle: string, lineWidth: number) => void} */
  function outline(cell, strokeStyle, lineWidth) {
    Object.assign(pen, { strokeStyle, lineWidth }).strokeRect(...rectangleOf(cell, area, grid));
  }

  /** @type {(cell: number | null | undefined, colour: string) => void} */
  function mark(cell, colour) {
    if (cell === null || cell === undefined) return;
    outline(cell, "#000", longest / 110);
    outline(cell, colour, longest / 200);
  }

  /** @type {(framing: Framing, layers?: Layers) => HTMLCanvasElement} */
  function show({ frame, box: [left, top, right, bottom], stretch = 1 }, layers = {}) {
    const { map, scale, blocky, lines, covered = [], crossed = [], marked, pointed } = layers;
    const tint = map ? tintOf(map, scale ?? scaleOf(map)) : layers.tint;
    // On a phone, patches that are to be touched get all the room: only the model's view is shown.
    const isClose = isPickable && matchMedia(PHONE).matches;
    /** @type {Rectangle} */
    const shown = isClose
      ? [left, top, right - left, bottom - top]
      : [0, 0, frame.naturalWidth, frame.naturalHeight];
    const [x, y, width, height] = shown;
    const widening = isClose ? 1 : stretch;
    const zoom = longest / Math.max(widening * width, height);
    const across = widening * zoom;
    node.width = Math.max(1, Math.round(width * across));
    node.height = Math.max(1, Math.round(height * zoom));
    node.style.setProperty("--shape", String(node.width / node.height));
    area = [(left - x) * across, (top - y) * zoom, (right - left) * across, (bottom - top) * zoom];
    grid = layers.grid ?? (map ? [map.length, map[0].length] : [1, 1]);

    pen.imageSmoothingEnabled = zoom < 6; // a tiny image is more honest as pixels than as a blur
    pen.drawImage(frame, ...shown, 0, 0, node.width, node.height);
    hatchOutside(pen, area);
    if (tint) overlay(pen, area, heatOf(grid, tint), !blocky);
    pen.fillStyle = "#808080";
    for (const cell of covered) pen.fillRect(...rectangleOf(cell, area, grid));
    if (lines) for (const cell of range(grid[0] * grid[1])) outline(cell, "#fff8", 1);
    for (const cell of crossed) cross(pen, rectangleOf(cell, area, grid));
    const taken = /** @type {Rectangle[]} */ ([]);
    for (const name of layers.names ?? [])
      write(pen, name, rectangleOf(name.cell, area, grid), taken);
    mark(pointed, "#fff");
    mark(marked, "#5eead4");
    return node;
  }

  /** @param {Point} point */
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
    isPickable = true;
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

  /**
   * Arrow keys for a finger, which may miss a patch by one. They show on a phone only.
   * @param {() => number | null} current
   * @param {(cell: number) => void} move
   */
  function arrows(current, move) {
    const buttons = Object.entries(ARROWS).map(([way, sign]) => {
      const step = () => move(cellAfterKey(current() ?? 0, `Arrow${way}`, grid) ?? 0);
      return button(sign, step, { "aria-label": `One patch ${way.toLowerCase()}` });
    });
    return html(".arrows", buttons);
  }

  return { node, show, cellAt, onKeys, arrows };
}
