// A zero-shot model's score for each label, and where in the photo it finds the leading ones.

import { bars } from "./kit/bars.js";
import { legend } from "./kit/colours.js";
import { html, put, say } from "./kit/dom.js";
import { mount } from "./kit/frame.js";
import { describeTest } from "./kit/map_card.js";
import { cellsOf, clamp, mean, range } from "./kit/numbers.js";
import { picture } from "./kit/picture.js";
import { SEQUENTIAL } from "./kit/ramps.js";
import { bold, percent, quoted, worded } from "./kit/text.js";

/** @import { Grid, Host, Sentence } from "./kit/types.js" */
/** @import { ZeroShot } from "./messages.js" */

const INDEPENDENT =
  "Its scores are independent: each asks whether that prompt is this photo’s own caption, " +
  "so all can be low. The bars are drawn against the best.";
const COMPETING = "Its scores compete: they add up to 100%, so one label wins even when none fits.";
const SCALE = { low: 0, high: 1, ramp: SEQUENTIAL };
const FOUND = 0.5; // from this strength, a label counts as found in a place
const FINER = 6; // a region's edge is drawn on a grid this many times finer than the patches
// Okabe and Ito's colours, which the colour-blind can tell apart, and three more.
const COLOURS = "e69f00 56b4e9 009e73 f0e442 cc79a7 0072b2 d55e00 9d7bff 8fd744 ff5c8a".split(" ");

/** The map between its cells' centres. @type {(map: Grid, y: number, x: number) => number} */
export function between(map, y, x) {
  /** @type {(length: number, at: number, value: (index: number) => number) => number} */
  function along(length, at, value) {
    const place = clamp(at - 0.5, 0, length - 1);
    const [index, share] = [Math.floor(place), place % 1];
    return (1 - share) * value(index) + share * value(Math.min(index + 1, length - 1));
  }
  return along(map.length, y, (row) => along(map[row].length, x, (column) => map[row][column]));
}

/** The labels that are strong somewhere. @param {Pick<ZeroShot, "maps">} zeroShot */
export const foundIn = ({ maps }) =>
  maps.flatMap(({ title, values }) =>
    values && Math.max(...cellsOf(values)) >= FOUND ? [{ title, values }] : [],
  );

/** Which of these points is nearest to their mean. @param {number[][]} points */
export function middleOf(points) {
  const [y, x] = [0, 1].map((axis) => mean(points.map((point) => point[axis])));
  const distances = points.map((point) => Math.hypot(point[0] - y, point[1] - x));
  return distances.indexOf(Math.min(...distances));
}

/** @param {ZeroShot} zeroShot */
function regionsOf(zeroShot) {
  const found = foundIn(zeroShot);
  if (!found.length) return {};
  const [first] = found;
  const grid = [first.values.length * FINER, first.values[0].length * FINER];
  const centres = range(grid[0] * grid[1]).map((cell) => [
    (Math.floor(cell / grid[1]) + 0.5) / FINER,
    ((cell % grid[1]) + 0.5) / FINER,
  ]);
  const fine = found.map(({ values }) => centres.map(([y, x]) => between(values, y, x)));

  const best = centres.map((_, cell) => Math.max(...fine.map((cells) => cells[cell])));
  const owners = best.map((strength, cell) => fine.findIndex((cells) => cells[cell] === strength));

  /** @param {number} cell */
  function tint(cell) {
    const opacity = Math.round(255 * clamp(4 * (best[cell] - FOUND) + 0.2, 0, 1));
    return `#${COLOURS[owners[cell]]}${opacity.toString(16).padStart(2, "0")}`;
  }
  const names = found.flatMap(({ title }, at) => {
    const region = range(best.length).filter((cell) => owners[cell] === at && best[cell] >= FOUND);
    if (!region.length) return [];
    const cell = region[middleOf(region.map((each) => centres[each]))];
    return [{ text: worded(title), cell, colour: `#${COLOURS[at]}` }];
  });
  return { grid, tint, names };
}

/** @type {(zeroShot: ZeroShot) => Sentence} */
export function describe(zeroShot) {
  const { model, top, writing, read_out: readOut } = zeroShot;
  const [first] = top;
  const ranks = [
    `${model} ranks `,
    bold(quoted(first.label)),
    ` first, at ${percent(first.probability)}.`,
  ];
  if (writing) {
    /** @param {ZeroShot["top"]} scores */
    const score = (scores) =>
      percent(scores.find(({ label }) => label === writing.word)?.probability ?? 0);
    const [was] = writing.before;
    return [
      ...ranks,
      ` The writing takes ${quoted(writing.word)} from ${score(writing.before)} to `,
      bold(score(top)),
      was.label === first.label ? "." : `. Without it, ${quoted(was.label)} leads.`,
    ];
  }
  const names = foundIn(zeroShot).map(({ title }) => quoted(title));
  const list = names.length ? new Intl.ListFormat("en-GB").format(names) : "none of the labels";
  return [...ranks, readOut && ` Patch by patch, it finds ${list}.`];
}

/** @param {ZeroShot} zeroShot */
function cardsOf({ framing, maps, read_out: readOut }) {
  return maps.map(({ title, values }) =>
    html(
      "figure.card",
      html("h3", { title }, worded(title)),
      picture(`The map of ${title}`, 336).show(framing, { map: values, scale: SCALE }),
      readOut && values && html("p.note", `Peak ${Math.max(...cellsOf(values)).toFixed(2)}`),
    ),
  );
}

/** @param {Host} host */
function render(host) {
  const regions = picture("The photo, with each region in the colour of its label");
  const [scores, sentence, cards] = [html("div"), html("p.sentence"), html(".labels")];
  const [meaning, method, test] = [html("p.note"), html("h3"), html("p.note")];

  /** @param {ZeroShot} message */
  function draw(message) {
    const { framing, top, maps, independent, read_out: readOut } = message;
    regions.show(framing, readOut ? regionsOf(message) : {});
    say(sentence, describe(message));
    put(scores, bars(top.slice(0, maps.length), { whole: independent ? top[0].probability : 1 }));
    const rest = top.length - maps.length;
    put(meaning, independent ? INDEPENDENT : COMPETING, rest > 0 && ` ${rest} more score lower.`);
    put(
      method,
      readOut
        ? "Each label’s map, all on one scale. A label that is not there stays dark"
        : "Each label’s map, scaled to its own peak. A label that is not there has one too",
    );
    put(cards, cardsOf(message));
    const [{ title, scores: own, random_scores: random }] = maps;
    const tested = `The map of ${quoted(title)}, tested by greying out its patches: `;
    say(test, own && random ? [tested, ...describeTest(own, random)] : []);
  }

  const body = [
    html(".split.even", html("figure", regions.node, sentence), html(".stack", scores, meaning)),
    html("div", method, cards, legend(SCALE, String), test),
  ];
  return mount(host, { name: "zero_shot", title: "Your labels, scored and found", body, draw });
}

export default { render };
