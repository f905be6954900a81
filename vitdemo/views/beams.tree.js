// The search as a tree: a column for each step, with its likeliest candidate at the top.

import { spelled } from "./beams.search.js";
import { html, svg } from "./kit/dom.js";
import { percent } from "./kit/text.js";

/** @import { Node as Candidate } from "./messages.js" */

export const COLUMN = 96;
const [ROW, WIDTH, HEIGHT] = [48, 70, 38];
const MAX_LETTERS = 8; // a longer token is squeezed to fit

/** @type {(step: number, place: number) => number[]} */
const cornerOf = (step, place) => [step * COLUMN + 2, place * ROW + 2];

/** @type {(step: number, place: number, parent: number) => string} */
function curveTo(step, place, parent) {
  const [[left, above], [x, y]] = [cornerOf(step - 1, parent), cornerOf(step, place)];
  const [fromX, fromY, toY] = [left + WIDTH, above + HEIGHT / 2, y + HEIGHT / 2];
  const middle = (fromX + x) / 2;
  return `M${fromX} ${fromY}C${middle} ${fromY} ${middle} ${toY} ${x} ${toY}`;
}

/** @param {Candidate} candidate */
function boxOf({ word, probability, forced }) {
  const text = spelled(word);
  const squeezed = { textLength: WIDTH - 6, lengthAdjust: "spacingAndGlyphs" };
  return [
    svg("rect", { width: WIDTH, height: HEIGHT, rx: 7 }),
    forced && svg("circle.pin", { cx: WIDTH - 4, cy: 4, r: 5 }),
    svg("text.word", { x: WIDTH / 2, y: 16, ...(text.length > MAX_LETTERS && squeezed) }, text),
    svg("text.chance", { x: WIDTH / 2, y: 31 }, percent(probability)),
  ];
}

/**
 * @param {Candidate[][]} steps
 * @param {number} shown How many of them are drawn. There is room for all.
 * @param {number[]} winning The chosen caption's place at each step.
 * @param {(step: number, place: number) => void} onpoint
 */
export function treeOf(steps, shown, winning, onpoint) {
  const [edges, nodes] = /** @type {Element[][]} */ ([[], []]);
  for (const [step, candidates] of steps.slice(0, shown).entries()) {
    for (const [place, candidate] of candidates.entries()) {
      const marks = [winning[step] === place && "winning", candidate.forced && "forced"];
      const kind = [candidate.fate, ...marks.filter(Boolean)].join(".");
      if (candidate.parent !== null) {
        edges.push(svg(`path.edge.${kind}`, { d: curveTo(step, place, candidate.parent) }));
      }
      const transform = `translate(${cornerOf(step, place)})`;
      const onpointerenter = () => onpoint(step, place);
      nodes.push(svg(`g.node.${kind}`, { transform, onpointerenter }, boxOf(candidate)));
    }
  }
  const width = Math.max(1, steps.length) * COLUMN;
  const height = Math.max(1, ...steps.map((step) => step.length)) * ROW;
  return svg("svg.tree", { width, height, viewBox: `0 0 ${width} ${height}` }, edges, nodes);
}

export function treeKey() {
  const names = {
    winning: "the chosen caption",
    kept: "kept",
    pruned: "pruned",
    finished: "finished",
    forced: "forced",
  };
  const samples = Object.entries(names).map(([kind, name]) => {
    const shape =
      kind === "forced"
        ? svg("circle.pin", { cx: 15, cy: 6, r: 5 })
        : svg("rect", { x: 1, y: 1, width: 20, height: 10, rx: 3 });
    const box = svg(`g.node.${kind}`, shape);
    return [svg("svg.swatch", { viewBox: "0 0 22 12" }, box), name];
  });
  const note = html("span", "Under each token is its probability, given those before it.");
  return html(".key", samples, note);
}
