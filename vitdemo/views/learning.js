// Two ViTs as they learn: both losses step by step, and each one's position embeddings.

import { chart, REFERENCE, roundTicks, seriesColour, swatch } from "./kit/chart.js";
import { colourOf, legend } from "./kit/colours.js";
import { button } from "./kit/controls.js";
import { downloadZip, html, penOf, put, say } from "./kit/dom.js";
import { choose, hasPython, mount } from "./kit/frame.js";
import { mean, range } from "./kit/numbers.js";
import { DIVERGING } from "./kit/ramps.js";
import { bold, count, grouped, percent } from "./kit/text.js";

/** @import { Host, Sentence } from "./kit/types.js" */
/** @import { Learner, Learning, LearningChoice, UseModel } from "./messages.js" */

const SMOOTHED_STEPS = 10;
const COSINES = { low: -1, high: 1, ramp: DIVERGING };
const CANVAS_SIDE = 432;

/** Each value is the mean of the last steps' losses. @param {Float32Array} losses */
export const smoothed = (losses) =>
  range(losses.length).map((at) =>
    mean(losses.subarray(Math.max(0, at + 1 - SMOOTHED_STEPS), at + 1)),
  );

/**
 * The mean cosine between patches that share a side, and between all other pairs.
 * @param {Float32Array[]} cosines
 */
export function likeness(cosines) {
  const side = Math.sqrt(cosines.length);
  const [near, far] = /** @type {number[][]} */ ([[], []]);
  for (const one of range(cosines.length)) {
    for (const other of range(one)) {
      const rows = Math.floor(one / side) - Math.floor(other / side);
      const columns = Math.abs((one % side) - (other % side));
      (rows + columns === 1 ? near : far).push(cosines[one][other]);
    }
  }
  return { near: mean(near), far: mean(far) };
}

/** @type {(learning: Learning) => Sentence} */
export function describe({ learners, set_name, image_count }) {
  const steps = count(learners[0].losses.length, "step");
  const falls = learners.map(
    ({ title, losses }) =>
      `${title} went from ${losses[0].toFixed(2)} to ${smoothed(losses).at(-1)?.toFixed(2)}`,
  );
  const [first, second] = learners.map(({ accuracy }) => accuracy);
  const overlap = first && second && first.low <= second.high && second.low <= first.high;
  return [
    `In ${steps} on ${count(image_count, "image")} of ${set_name}, the loss of `,
    bold(falls.join(", and that of ")),
    ".",
    Boolean(overlap) &&
      " Their accuracies’ intervals overlap, so this short run does not rank them.",
  ];
}

/** @type {(learning: Learning, width: number) => Element} */
function plotOf({ learners, planned_steps, class_count, batch_size }, width) {
  const guessing = Math.log(class_count);
  const losses = learners.flatMap((learner) => [...learner.losses]);
  /** @param {Iterable<number>} values */
  const byStep = (values) => [...values].map((value, step) => [step + 1, value]);
  return chart({
    label: "The training loss of both designs, step by step",
    lines: [
      { ...REFERENCE, points: [0, planned_steps].map((step) => [step, guessing]) },
      ...learners.map(({ colour, losses }) => ({
        colour: `color-mix(in srgb, ${seriesColour(colour)} 22%, transparent)`,
        points: byStep(losses),
      })),
      ...learners.map(({ colour, losses }) => ({
        colour: seriesColour(colour),
        points: byStep(smoothed(losses)),
      })),
    ],
    xTicks: [0, 1, 2, 3, 4].map((at) => [
      (at * planned_steps) / 4,
      grouped((at * planned_steps) / 4),
    ]),
    yTicks: roundTicks(Math.min(0.75 * guessing, ...losses), Math.max(guessing, ...losses)),
    xTitle: `step, of ${batch_size} images each`,
    width,
    height: 290,
  });
}

/**
 * A tile for each patch, in its place. It shows that patch's cosine with every patch.
 * @type {(canvas: HTMLCanvasElement, cosines: Float32Array[]) => void}
 */
function paintTiles(canvas, cosines) {
  const [pen, side] = [penOf(canvas), Math.sqrt(cosines.length)];
  const tile = CANVAS_SIDE / side;
  const cell = Math.floor((0.9 * tile) / side);
  pen.clearRect(0, 0, CANVAS_SIDE, CANVAS_SIDE);
  for (const [patch, row] of cosines.entries()) {
    const [left, top] = [(patch % side) * tile, Math.floor(patch / side) * tile];
    for (const [other, cosine] of row.entries()) {
      pen.fillStyle = colourOf(cosine, COSINES);
      pen.fillRect(left + (other % side) * cell, top + Math.floor(other / side) * cell, cell, cell);
    }
  }
}

/** @param {((model: string) => void) | false} use */
function learnerCard(use) {
  /** @type {Learner} */
  let learner;
  const title = html("h3.key");
  const size = { width: CANVAS_SIDE, height: CANVAS_SIDE };
  const canvas = html("canvas.tiles", { ...size, role: "img" });
  const absent = html("p.tiles.absent.note", "No position embeddings");
  const [positions, score] = [html("p.note"), html("p.note")];
  const look = button("Look inside", () => use && learner.model && use(learner.model));
  const save = button("Download", () => downloadZip("model.zip", learner.checkpoint ?? ""));

  /** @param {Learner} now */
  function show(now) {
    learner = now;
    const { position_similarity: cosines, accuracy } = learner;
    put(title, swatch({ colour: seriesColour(learner.colour) }), learner.title);
    [canvas.hidden, absent.hidden, positions.hidden] = [!cosines, Boolean(cosines), !cosines];
    if (cosines) {
      const { near, far } = likeness(cosines);
      paintTiles(canvas, cosines);
      canvas.ariaLabel = `The cosines between the position embeddings of ${learner.title}`;
      put(positions, `Neighbours’ cosine ${near.toFixed(2)}, others’ ${far.toFixed(2)}`);
    }
    score.hidden = !accuracy;
    if (accuracy) {
      const interval = `${percent(accuracy.low)} to ${percent(accuracy.high)}`;
      const images = count(accuracy.count, "held-out image");
      say(score, [bold(percent(accuracy.accuracy)), ` of ${images} right (${interval})`]);
    }
    [look.hidden, save.hidden] = [!(use && learner.model), !learner.checkpoint];
  }

  const tools = html(".tools", look, save);
  return { node: html(".learner", title, canvas, absent, positions, score, tools), show };
}

/** @param {Host<LearningChoice | UseModel>} host */
function render(host) {
  const { model } = host;
  const live = hasPython(model);
  const train = () => choose(model, { requested: true });
  const use = (/** @type {string} */ name) =>
    model.send({ event: "open", choice: { model: name } });

  const [plot, sentence] = [html("div"), html("p.sentence")];
  const cards = range(2).map(() => learnerCard(live && use));
  const again = button("Train the chosen designs", train, { class: "again" });

  /** @param {Learning} learning */
  function draw(learning) {
    put(plot, plotOf(learning, plot.clientWidth || 560));
    for (const [index, card] of cards.entries()) card.show(learning.learners[index]);
    say(sentence, describe(learning));
  }

  const key = html(
    ".key",
    `Training loss, and its mean over ${SMOOTHED_STEPS} steps.`,
    swatch(REFERENCE),
    "Guessing among the classes",
  );
  const tiles =
    "Each tile is one patch, and shows the cosine between its position embedding and every other.";
  const right = html(
    ".stack",
    html(
      ".halves",
      cards.map(({ node }) => node),
    ),
    html("div", legend(COSINES, String), html("p.note", tiles)),
  );
  const left = html("div", plot, key, sentence, live && html(".tools", again));
  const about = "Both start from random weights, and see the same images. It takes about a minute.";
  const empty = live && html(".tools", button("Train both", train), html("span.note", about));
  const body = html(".split.even", left, right);
  return mount(host, {
    name: "learning",
    title: "Watch two learn",
    body,
    empty,
    draw,
    keeps: true,
  });
}

export default { render };
