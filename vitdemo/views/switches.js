// What each head gives to a class. A click switches a head off, and the model is run without it.

import { bars } from "./kit/bars.js";
import { chart, MAIN, REFERENCE, shareTicks, swatch } from "./kit/chart.js";
import { colourOf, legend } from "./kit/colours.js";
import { button } from "./kit/controls.js";
import { html, put, say } from "./kit/dom.js";
import { choose, hasPython, mount } from "./kit/frame.js";
import { UNFAMILIAR } from "./kit/guesses.js";
import { cellsOf, range } from "./kit/numbers.js";
import { cellAfterKey, picture } from "./kit/picture.js";
import { DIVERGING } from "./kit/ramps.js";
import { bold, count, percent, quoted } from "./kit/text.js";

/** @import { Grid, Host, Sentence } from "./kit/types.js" */
/** @import { Switches, SwitchesChoice } from "./messages.js" */

const OFF_THE_SCALE = 0.04; // of the heads, which all get the strongest colour

/** @param {number} value */
const signed = (value) => `${value < 0 ? "−" : "+"}${Math.abs(value).toFixed(2)}`;

/** The heads' numbers in reading order, the most helpful first. @param {Grid} effects */
export function ranked(effects) {
  const cells = cellsOf(effects);
  return range(cells.length).sort((first, second) => cells[second] - cells[first]);
}

/** @type {(effects: Grid) => number} */
const tenthOf = (effects) => Math.max(1, Math.round(cellsOf(effects).length / 10));

/** @type {(switches: Switches) => Sentence} */
export function describe({ model, label, effects, off, before, after, top, target }) {
  const [best] = ranked(effects);
  const [layer, head] = [Math.floor(best / effects[0].length), best % effects[0].length];
  if (!off.length) {
    return [
      `With all heads on, ${model} gives ${quoted(label)} ${percent(before)}. `,
      bold(`Head ${head + 1} of layer ${layer + 1}`),
      " helps it most.",
    ];
  }
  return [
    `With ${count(off.length, "head")} off, ${quoted(label)} goes from ${percent(before)} to `,
    bold(percent(after)),
    top[0].index === target ? ". It leads." : `. ${quoted(top[0].label)} leads.`,
  ];
}

/** @type {(switches: Switches) => Sentence} */
export function describeCurve({ label, effects, curve }) {
  const point = curve.find((each) => each.count >= tenthOf(effects));
  if (!point) return ["The curve is being measured."];
  const all = cellsOf(effects).length;
  return [
    `Without the top ${point.count} of ${all} heads, ${quoted(label)} gets `,
    bold(percent(point.ranked)),
    `. Without a random ${point.count}, it gets ${percent(point.random)} on average.`,
  ];
}

/** @param {Switches} switches */
function curveChart({ effects, before, curve }) {
  const half = Math.max(1, Math.round(cellsOf(effects).length / 2));
  /** @param {"ranked" | "random"} order */
  const points = (order) => [[0, before], ...curve.map((point) => [point.count, point[order]])];
  return chart({
    label: "The class’s probability as heads are switched off",
    lines: [
      { ...REFERENCE, points: points("random") },
      { ...MAIN, points: points("ranked"), dots: true },
    ],
    xTicks: [...new Set([0, Math.round(half / 2), half])].map((heads) => [heads, heads]),
    yTicks: shareTicks(),
    xTitle: "heads switched off",
    height: 210,
  });
}

/** @param {Host<SwitchesChoice>} host */
function render(host) {
  /** @type {Switches} */
  let switches;
  /** The heads' numbers in reading order. @type {Set<number>} */
  let off = new Set();
  /** @type {HTMLButtonElement[]} */
  let cells = [];
  let cursor = 0; // the one cell that Tab stops at

  const live = hasPython(host.model);
  const grid = html(".grid", { role: "group", "aria-label": "Heads by layer", onkeydown });
  const photo = picture("Attention rollout with the chosen heads off", 448);
  const [title, scale, sentence] = [html("h3"), html("div"), html("p.sentence")];
  const [photoTitle, prediction] = [html("h3"), html("div")];
  const [curve, curveSentence] = [html("div"), html("p.sentence")];
  const best = button("Switch off the top 10%", () =>
    switchOff(ranked(switches.effects).slice(0, tenthOf(switches.effects))),
  );
  const reset = button("All on", () => switchOff([]));

  /** @param {Iterable<number>} heads */
  function switchOff(heads) {
    off = new Set(heads);
    paintCells();
    const perLayer = switches.effects[0].length;
    /** @type {[number, number][]} */
    const pairs = [...off]
      .sort((first, second) => first - second)
      .map((cell) => [Math.floor(cell / perLayer), cell % perLayer]);
    choose(host.model, { subject: switches.subject, off: pairs });
  }

  /** @param {number} cell */
  function flip(cell) {
    cursor = cell;
    switchOff(off.has(cell) ? [...off].filter((other) => other !== cell) : [...off, cell]);
  }

  /** @param {KeyboardEvent} event */
  function onkeydown(event) {
    const { effects } = switches;
    const next = cellAfterKey(cursor, event.key, [effects.length, effects[0].length]);
    if (next === null) return;
    event.preventDefault();
    cursor = next;
    paintCells();
    cells[cursor].focus();
  }

  function buildCells() {
    const { effects } = switches;
    const perLayer = effects[0].length;
    cells = cellsOf(effects).map((_, cell) =>
      html("button", { type: "button", disabled: !live && "", onclick: () => flip(cell) }),
    );
    const rows = effects.map((_, layer) => [
      html("span.note", layer + 1),
      cells.slice(layer * perLayer, (layer + 1) * perLayer),
    ]);
    const heads = range(perLayer).map((head) => html("span.note", head + 1));
    grid.style.setProperty("--heads", String(perLayer));
    put(grid, html("span"), heads, rows);
  }

  function paintCells() {
    const perLayer = switches.effects[0].length;
    const effects = cellsOf(switches.effects);
    // One head often dwarfs the rest, which would then all be black.
    const sizes = effects.map(Math.abs).sort((first, second) => second - first);
    const high = sizes[Math.floor(sizes.length * OFF_THE_SCALE)];
    const colours = { low: -high, high, ramp: DIVERGING };
    for (const [cell, node] of cells.entries()) {
      const name = `Layer ${Math.floor(cell / perLayer) + 1}, head ${(cell % perLayer) + 1}`;
      node.title = `${name}: ${signed(effects[cell])}`;
      node.ariaLabel = node.title;
      node.ariaPressed = String(off.has(cell));
      node.textContent = off.has(cell) ? "×" : "";
      node.tabIndex = cell === cursor ? 0 : -1;
      node.style.setProperty("--effect", colourOf(effects[cell], colours));
    }
    const end = (/** @type {number} */ value) =>
      `${value < 0 ? "hurts: ≤" : "helps: ≥"} ${signed(value)}`;
    put(scale, legend(colours, end));
  }

  /** @param {Switches} message */
  function draw(message) {
    // On the same subject, the clicks may be ahead of the answer that has just come.
    const isNew = message.subject !== switches?.subject;
    switches = message;
    const { label, effects, framing, rollout, sinks, top, target, unfamiliar } = switches;
    if (isNew) {
      off = new Set(message.off.map(([layer, head]) => layer * effects[0].length + head));
      cursor = 0;
      buildCells();
    }
    paintCells();
    put(title, `What each head gives to ${quoted(label)}, in log-odds`);
    say(sentence, describe(switches));

    const heads = message.off.length ? `${count(message.off.length, "head")} off` : "all heads on";
    put(photoTitle, `Focused rollout and prediction, with ${heads}`);
    photo.show(framing, { map: rollout, crossed: sinks.patches });
    const marked = unfamiliar ? -1 : top.findIndex(({ index }) => index === target);
    put(prediction, unfamiliar && html("h3", UNFAMILIAR), bars(top.slice(0, 3), { marked }));
    put(curve, curveChart(switches));
    say(curveSentence, describeCurve(switches));
  }

  const help = html(
    "p.note",
    "Rows are layers, and columns are heads. The colours are estimates, from one backward pass.",
    live && " Click a head to run the model without it.",
  );
  const tools = live && html(".tools", best, reset);
  const key = html(".key", swatch(MAIN), "most helpful first", swatch(REFERENCE), "random order");
  const body = html(
    ".panels",
    html("figure", title, grid, scale, sentence, tools, help),
    html("figure", photoTitle, photo.node, prediction),
    html("figure", html("h3", "The class’s probability as heads go"), curve, key, curveSentence),
  );
  return mount(host, { name: "switches", title: "Switch a head off", body, draw });
}

export default { render };
