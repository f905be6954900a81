// A map on its photo, with its test by deletion and insertion.

import { chart, MAIN, REFERENCE, shareTicks, swatch } from "./chart.js";
import { legend, scaleOf } from "./colours.js";
import { html, say } from "./dom.js";
import { picture } from "./picture.js";
import { bold, percent } from "./text.js";

/** @import { Framing, Map as Heatmap, MapScores } from "../messages.js" */
/** @import { Sentence } from "./types.js" */

const TOO_EASY = 0.9; // a random map's insertion score, beyond which no map can do much better
const TOO_FAINT = 0.05; // the class's probability, below which deletion has nothing to take away

/** @type {(scores: MapScores, random: MapScores) => Sentence[number]} */
function verdictOf({ wins: [deletion, insertion], curves }, random) {
  if (deletion && insertion) return bold("Better than random.", "good");
  if (deletion || insertion) {
    return bold(`Better than random at ${deletion ? "deletion" : "insertion"} only.`, "mixed");
  }
  if (curves.deletion[0] < TOO_FAINT) {
    return bold("Cannot be tested: the model hardly sees this class in the photo.", "mixed");
  }
  if (random.insertion_auc > TOO_EASY) {
    return bold("Too easy to tell: a few random patches already give this answer.", "mixed");
  }
  return bold("No better than random.", "bad");
}

/** @type {(scores: MapScores, random: MapScores) => Sentence} */
export function describeTest(scores, random) {
  /** @param {"deletion_auc" | "insertion_auc"} name */
  const both = (name) => `${scores[name].toFixed(2)} (random ${random[name].toFixed(2)})`;
  const numbers = ` Deletion ${both("deletion_auc")}, insertion ${both("insertion_auc")}.`;
  return [verdictOf(scores, random), numbers];
}

/**
 * @param {MapScores} scores
 * @param {MapScores} random
 */
function testCharts(scores, random) {
  /** @param {number[]} curve */
  const points = (curve) => curve.map((value, step) => [step / (curve.length - 1), value]);
  /** @type {(test: "deletion" | "insertion", xTitle: string) => Element} */
  const panel = (test, xTitle) =>
    chart({
      label: `The class's probability under ${test}, beside a random map's`,
      lines: [
        { ...REFERENCE, points: points(random.curves[test]) },
        { ...MAIN, points: points(scores.curves[test]) },
      ],
      xTicks: shareTicks(),
      yTicks: shareTicks(),
      xTitle,
      width: 210,
      height: 135,
    });
  return [
    html(
      ".halves",
      panel("deletion", "removed (low is good)"),
      panel("insertion", "restored (high is good)"),
    ),
    html(".key", "Probability, with", swatch(MAIN), "this map", swatch(REFERENCE), "a random one"),
  ];
}

/**
 * It shows the map's cost while the map is awaited, and its scores once it is tested.
 * @param {Framing} framing
 * @param {Heatmap} map
 * @param {{ curves?: boolean, sinks?: number[] }} options
 */
export function mapCard(framing, map, { curves = true, sinks = [] } = {}) {
  const { title, values, scores, random_scores: random } = map;
  const { expected_seconds: seconds, completeness_error: error } = map;
  const crossed = values ? sinks : [];
  const note = (/** @type {string} */ text) => html("p.note", text);
  return html(
    "figure.card",
    html("h3", title),
    picture(`${title} over the photo`, 448).show(framing, { map: values, crossed }),
    values && legend(scaleOf(values)),
    !map.by_class && note("This map is the same for every class."),
    map.done < 1 && seconds > 0 && note(`This takes about ${Math.ceil(seconds)} s.`),
    error !== null &&
      note(`Its values miss the logit’s change by ${percent(error)} (completeness error).`),
    scores && random && say(html("p.sentence"), describeTest(scores, random)),
    scores && random && curves && testCharts(scores, random),
  );
}
