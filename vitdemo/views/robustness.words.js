// The Attack card's sentences, each built from the numbers.

import { imagesRight, withUnit } from "./kit/epsilon.js";
import { count, grouped, wholePercent } from "./kit/text.js";

/** @import { AttackedModel, Robustness, Series, Update } from "./messages.js" */

/** @type {(robustness: Robustness, series: Series, index: number) => string} */
export function describe({ models, defence }, series, index) {
  const { epsilon, accuracy, low, high } = series.curve[index];
  const model = models.find(({ name }) => name === series.model)?.title;
  const who = series.defended ? `${model} behind ${defence}` : model;
  const where = epsilon
    ? `Under ${series.attack_title} at ${withUnit(epsilon, series.stops)}`
    : "With no attack";
  const share = `${imagesRight(accuracy, series.count)} of ${count(series.count, "image")}`;
  const soFar = series.count < series.planned ? " so far" : "";
  const average = series.random ? ", averaged over random draws" : "";
  const interval = `95% interval: ${Math.round(100 * low)} to ${wholePercent(high)}`;
  return `${where}, ${who} is right on ${share}${soFar}${average} (${interval}).`;
}

/** For a model that has no curve. @type {(model: AttackedModel, update: Update) => string} */
export function describeWait({ title, problem }, { status }) {
  if (problem) return problem;
  return status === "working"
    ? `The curve of ${title} starts when its first images are attacked.`
    : `The run ended before it reached ${title}.`;
}

/** @type {(series: Series, clickable: boolean) => string} */
export function describeTiles({ tiles, planned, random }, clickable) {
  return [
    tiles.length < planned && `The first ${tiles.length} of ${grouped(planned)} images.`,
    random ? "Red: wrong in most draws at this epsilon." : "Red: wrong at this epsilon.",
    tiles.some(({ answers }) => !answers.length) && "Faded: not attacked yet.",
    clickable && "Click an image to see it up close.",
  ]
    .filter(Boolean)
    .join(" ");
}

/** @type {(series: Series, cached: boolean) => string} */
export function describeCost(series, cached) {
  const cost = `${count(series.gradients, "gradient")} in ${series.seconds.toFixed(1)} s`;
  return `Attacked at ${series.resolution}. ${cost}${cached || series.cached ? " (cached)" : ""}.`;
}
