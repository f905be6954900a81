// The arithmetic of one head for one query and any key, and of the block around it.

import { attend, cosine, lengthOf, products } from "./inside_head.maths.js";
import { colourOf, legend, scaleOf } from "./kit/colours.js";
import { slider } from "./kit/controls.js";
import { html, penOf, put, say } from "./kit/dom.js";
import { choose, hasPython, mount } from "./kit/frame.js";
import { onChange } from "./kit/model.js";
import { range } from "./kit/numbers.js";
import { picture } from "./kit/picture.js";
import { DIVERGING } from "./kit/ramps.js";
import { withoutCells } from "./kit/sinks.js";
import { bold, percent, placeOf } from "./kit/text.js";

/** @import { Child, Host, Sentence } from "./kit/types.js" */
/** @import { BlockSum, InsideHead, InsideHeadChoice } from "./messages.js" */
/** @typedef {ReturnType<typeof attend>} Attended */

const SHOWN_NUMBERS = 3;
const SETTLE_MILLISECONDS = 150; // a slider on its way to another head asks for none in between

/** @param {number} value */
const number = (value) => value.toFixed(2).replace("-", "−");

/** @type {(head: Pick<InsideHead, "layout" | "sinks">, token: number) => string} */
export function tokenName({ layout, sinks }, token) {
  const patch = token - layout.prefix;
  if (patch >= 0) {
    return `the ${sinks.patches.includes(patch) ? "sink" : "patch"} in ${placeOf(patch, layout.grid)}`;
  }
  if (-patch <= layout.registers) return `register ${layout.registers + patch + 1}`;
  return token === 0 ? "the CLS token" : `extra token ${token}`;
}

/** The patch that the query reads most, other than itself and the sinks. */
export function openingKey(/** @type {InsideHead} */ head, /** @type {number[]} */ weights) {
  const { layout, sinks, token } = head;
  const others = range(weights.length).filter(
    (key) => key >= layout.prefix && key !== token && !sinks.patches.includes(key - layout.prefix),
  );
  return others.reduce((best, key) => (weights[key] > weights[best] ? key : best), others[0] ?? 0);
}

/** @type {(head: InsideHead, attended: Attended, key: number) => Sentence} */
export const describe = (head, { weights }, key) => [
  `In layer ${head.layer + 1} of ${head.model}, head ${head.head + 1}, `,
  `${tokenName(head, head.token)} takes `,
  bold(percent(weights[key])),
  ` of its output from ${tokenName(head, key)}. An even share is ${percent(1 / weights.length)}.`,
];

/** @type {(block: BlockSum) => Sentence} */
export const describeBlock = ({ before, from_attention, from_mlp, after }) => [
  `The token comes in with a norm of ${number(lengthOf(before))}. Attention adds a vector of norm `,
  bold(number(lengthOf(from_attention))),
  ", and the MLP one of norm ",
  bold(number(lengthOf(from_mlp))),
  `. The cosine similarity of the token before and after is ${number(cosine(before, after))}.`,
];

/**
 * Named vectors as strips of colour on one scale, each with its first numbers.
 * @param {[name: string, vector: Float32Array | number[]][]} rows
 */
function strips(...rows) {
  // A few huge numbers would leave all others black, so the scale ends before them.
  const sizes = rows.flatMap(([, vector]) => [...vector].map(Math.abs)).sort((a, b) => a - b);
  const high = sizes[Math.floor(0.95 * (sizes.length - 1))] || 1;
  return rows.map(([name, vector]) => {
    const strip = html("canvas", { width: vector.length, height: 1, "aria-hidden": "true" });
    const pen = penOf(strip);
    for (const [at, value] of vector.entries()) {
      pen.fillStyle = colourOf(value, { low: -high, high, ramp: DIVERGING });
      pen.fillRect(at, 0, 1, 1);
    }
    const first = [...vector.slice(0, SHOWN_NUMBERS)].map(number).join(", ");
    return html(".vector", html("span", name), strip, html("code", `${first}, …`));
  });
}

/** @type {(title: string, sum: Sentence, ...parts: Child[]) => HTMLElement} */
const step = (title, sum, ...parts) =>
  html("li", html("h3", title), parts, sum.length > 0 && say(html("p.sum"), sum));

/** @type {(head: InsideHead, attended: Attended, key: number) => HTMLElement[]} */
function stepsOf({ query, keys, values, scale, bias }, attended, key) {
  const { dots, scores, top, powers, total, weights, mixed } = attended;
  const usual = Math.abs(scale * Math.sqrt(query.length) - 1) < 1e-6;
  const scaling = usual ? `/ √${query.length}` : `× ${scale.toPrecision(3)}`;
  const place = bias ? ` + ${number(bias[key])} for the key’s place` : "";
  return [
    step(
      `Multiply the query by the key, ${query.length} numbers each, and add up`,
      ["q · k = ", bold(number(dots[key]))],
      strips(["query q", query], ["key k", keys[key]]),
      strips(["q × k", products(query, keys[key])]),
    ),
    step("Scale it, so that a wide head does not saturate the softmax", [
      `${number(dots[key])} ${scaling}${place} = `,
      bold(number(scores[key])),
    ]),
    step(`Softmax over all ${keys.length} keys, whose top score is ${number(top)}`, [
      `exp(${number(scores[key])} − ${top < 0 ? `(${number(top)})` : number(top)}) / Σ = `,
      `${powers[key].toPrecision(3)} / ${total.toPrecision(3)} = `,
      bold(percent(weights[key])),
    ]),
    step(
      `Mix the values: ${percent(weights[key])} of this key’s, and the rest from the others`,
      [],
      strips(["value v", values[key]], ["output", mixed]),
    ),
  ];
}

/** @param {InsideHead} head */
function blockOf({ block, heads }) {
  const title = html(
    "h3",
    `The whole block: the outputs of all ${heads} heads are joined, and added to the token`,
  );
  if (!block)
    return [
      title,
      html(
        "p.note",
        "In this model, the attention’s and the MLP’s parts of a block cannot be told apart.",
      ),
    ];
  const rows = strips(
    ["the token", block.before],
    ["+ attention", block.from_attention],
    ["+ MLP", block.from_mlp],
    ["= passed on", block.after],
  );
  return [title, rows, say(html("p.sentence"), describeBlock(block))];
}

/** @type {(first: InsideHeadChoice, second: InsideHeadChoice) => boolean} */
const sameChoice = (first, second) =>
  first.layer === second.layer && first.head === second.head && first.query === second.query;

/** @param {Host<InsideHeadChoice>} host */
function render(host) {
  /** @type {InsideHead} */
  let head;
  /** @type {Attended} */
  let attended;
  /** @type {InsideHeadChoice | null} */
  let awaited = null;
  let [key, timer] = [0, 0];

  const photo = picture("Point at a patch to make it the key. Arrow keys move.");
  const [scale, sentence] = [html("div"), html("p.sentence")];
  const [steps, block] = [html("ol.steps"), html(".block")];
  const keySlider = slider("Key", show);

  /** @param {number} token */
  const patchOf = (token) => (token < head.layout.prefix ? null : token - head.layout.prefix);

  /** @param {number} to */
  function show(to) {
    key = to;
    const { prefix, grid } = head.layout;
    const onPatches = Float32Array.from(attended.weights.slice(prefix));
    const rows = range(grid[0]).map((row) =>
      onPatches.subarray(row * grid[1], (row + 1) * grid[1]),
    );
    const [crossed, marks] = [head.sinks.patches, { marked: patchOf(head.token) }];
    const map = withoutCells(rows, crossed);
    photo.show(head.framing, { map, blocky: true, crossed, pointed: patchOf(key), ...marks });
    put(scale, legend(scaleOf(map), percent));
    keySlider.show(key, head.keys.length - 1, `token ${key}`);
    say(sentence, describe(head, attended, key));
    put(steps, stepsOf(head, attended, key));
  }

  /** @param {number | null} patch */
  function point(patch) {
    if (patch !== null && patch !== patchOf(key)) show(head.layout.prefix + patch);
  }

  /** @param {InsideHead} message */
  function draw(message) {
    [head, attended, awaited] = [message, attend(message), null];
    put(block, blockOf(head));
    show(openingKey(head, attended.weights));
    follow();
  }

  /** Asks for the head that "Heads and layers" shows, unless that one is here or on its way. */
  function follow() {
    const wanted = host.model.get("chosen_head");
    clearTimeout(timer);
    if (!wanted || wanted.subject !== head?.choice.subject) return;
    if (sameChoice(wanted, awaited ?? head.choice)) return;
    timer = setTimeout(() => {
      awaited = wanted;
      choose(host.model, wanted);
    }, SETTLE_MILLISECONDS);
  }

  const unfollow = onChange(host.model, "chosen_head", follow);
  photo.node.classList.add("clickable");
  photo.node.addEventListener("pointermove", (event) => point(photo.cellAt(event)));
  photo.node.addEventListener("pointerdown", (event) => point(photo.cellAt(event)));
  photo.onKeys(() => patchOf(key), point);

  const follows = hasPython(host.model) && " It follows the layer, head and query chosen above.";
  const help = html("p.note", "The query has a green frame, and the key a white one.", follows);
  const title = html("h3", "Point at a patch to make it the key");
  const signs = legend({ low: -1, high: 1, ramp: DIVERGING }, (end) =>
    end < 0 ? "negative" : "positive",
  );
  const arrows = photo.arrows(() => patchOf(key), point);
  const body = html(
    ".split",
    html("figure", title, photo.node, scale, keySlider.node, arrows, sentence, help),
    html(".stack", steps, block, signs),
  );
  const cleanups = [unfollow, () => clearTimeout(timer)];
  return mount(host, { name: "inside_head", title: "Inside one head", body, draw, cleanups });
}

export default { render };
