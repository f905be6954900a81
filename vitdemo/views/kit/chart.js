// Line charts.

import { assign, svg } from "./dom.js";
import { wholePercent } from "./text.js";

/** @typedef {[value: number, text: string | number]} Tick */
/** @typedef {{ colour: string, dashes?: string | null }} Stroke */

/**
 * @typedef {object} Marks
 * @property {number[][]} points Each is [x, y].
 * @property {number[][] | false} [band] Each is [x, low, high].
 * @property {boolean} [dots]
 * @property {boolean} [faint]
 */

/**
 * @typedef {object} Chart
 * @property {string} label For a screen reader.
 * @property {(Stroke & Marks)[]} lines
 * @property {Tick[]} xTicks The first and last are the axis's ends.
 * @property {Tick[]} yTicks
 * @property {string} xTitle
 * @property {number} [marker] Where a vertical line stands.
 * @property {number} [width]
 * @property {number} [height]
 */

/** @param {number} index */
export const seriesColour = (index) => `var(--series-${index % 6})`;

/** The line that a chart is about, and the one that it is held against. */
export const MAIN = { colour: seriesColour(0) };
export const REFERENCE = { colour: "var(--soft)", dashes: "4 3" };

/** @type {(shares?: number[]) => Tick[]} */
export const shareTicks = (shares = [0, 0.5, 1]) =>
  shares.map((share) => [share, wholePercent(share)]);

/** @type {(top: number) => Tick[]} */
export const ticksUpTo = (top) => [0, top / 2, top].map((value) => [value, value]);

/** @type {(ticks: Tick[], from: number, to: number) => (value: number) => number} */
export function axis(ticks, from, to) {
  const [[first], [last]] = [ticks[0], ticks[ticks.length - 1]];
  return (value) => from + ((value - first) / (last - first || 1)) * (to - from);
}

/** @param {Chart} chart */
export function chart({ label, lines, xTicks, yTicks, xTitle, marker, width = 320, height = 170 }) {
  const [left, right, top, bottom] = [42, width - 20, 10, height - 38];
  const [x, y] = [axis(xTicks, left, right), axis(yTicks, bottom, top)];
  /** @param {number[][]} points */
  const path = (points) => points.map(([a, b]) => `${x(a)},${y(b)}`).join(" ");

  const drawn = lines.map(({ points, colour, dashes, band, dots, faint }) => {
    const edge = band && [...band, ...band.map(([at, , high]) => [at, high]).reverse()];
    return svg(
      "g",
      { style: `color: ${colour}`, opacity: faint ? 0.7 : 1 },
      edge && svg("polygon.band", { points: path(edge) }),
      svg("polyline.line", { points: path(points), "stroke-dasharray": dashes }),
      dots && points.map(([a, b]) => svg("circle.dot", { cx: x(a), cy: y(b), r: 3 })),
    );
  });
  const centred = { "text-anchor": "middle" };
  const upright = svg("line.marker", { y1: top, y2: bottom });
  /** Cheaper than a new chart. @param {number} at */
  const mark = (at) => assign(upright, { x1: x(at), x2: x(at) });
  if (marker !== undefined) mark(marker);
  const node = svg(
    "svg.chart",
    { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label },
    yTicks.map(([at, text]) => [
      svg("line.rule", { x1: left, x2: right, y1: y(at), y2: y(at) }),
      svg("text", { x: left - 7, y: y(at) + 4, "text-anchor": "end" }, text),
    ]),
    xTicks.map(([at, text]) => svg("text", { x: x(at), y: bottom + 17, ...centred }, text)),
    svg("text", { x: (left + right) / 2, y: height - 4, ...centred }, xTitle),
    marker !== undefined && upright,
    drawn,
  );
  return Object.assign(node, { mark });
}

/** The sample of a line, for a legend. @param {Stroke} stroke */
export function swatch({ colour, dashes }) {
  const line = svg("line.line", { x1: 0, x2: 22, y1: 5, y2: 5, "stroke-dasharray": dashes });
  return svg("svg.swatch", { viewBox: "0 0 22 10", style: `color: ${colour}` }, line);
}

/**
 * A few ticks at round values, which span these two.
 * @type {(low: number, high: number, format?: (value: number) => string) => Tick[]}
 */
export function roundTicks(low, high, format = String) {
  const rough = (high - low || 1) / 5;
  const unit = 10 ** Math.floor(Math.log10(rough));
  const step = unit * ([1, 2, 5].find((multiple) => multiple * unit >= rough) ?? 10);
  const first = Math.floor(low / step);
  return Array.from({ length: Math.ceil(high / step) - first + 1 }, (_, index) => {
    const value = Number(((first + index) * step).toPrecision(12));
    return [value, format(value)];
  });
}
