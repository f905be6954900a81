// The training curves of two runs, overlaid.

import { chart, seriesColour, shareTicks, swatch, ticksUpTo } from "./kit/chart.js";
import { html } from "./kit/dom.js";

/** @import { Marks, Stroke, Tick } from "./kit/chart.js" */
/** @typedef {Record<string, number>[]} History */

const DASHES = "4 3";
const SIZE = { width: 560, height: 220 };

/** @type {(epochs: number) => Tick[]} */
function epochTicks(epochs) {
  const every = Math.ceil(epochs / 10);
  return Array.from({ length: epochs }, (_, at) => [at + 1, (at + 1) % every ? "" : at + 1]);
}

/** @type {(histories: History[], measure: string, dashes?: string) => (Stroke & Marks)[]} */
const linesOf = (histories, measure, dashes) =>
  histories.map((history, side) => ({
    colour: seriesColour(side),
    dashes,
    points: history.filter((row) => measure in row).map((row) => [row.epoch, row[measure]]),
    dots: !dashes && history.length <= 20,
  }));

/** A legend's line and name, which wrap together. @type {(stroke: Stroke, name: string) => HTMLElement} */
const entry = (stroke, name) => html(".key", swatch(stroke), name);

/** @param {string[]} models */
export const modelEntries = (models) =>
  models.map((name, side) => entry({ colour: seriesColour(side) }, name));

/**
 * Nothing, unless vitdemo trained both, and one of them for several epochs.
 * @type {(models: string[], histories: History[], accuracy: string) => HTMLElement[] | false}
 */
export function trainingCurves(models, histories, accuracy) {
  const lengths = histories.map((history) => history.length);
  if (Math.min(...lengths) === 0 || Math.max(...lengths) < 2) return false;
  const losses = [...linesOf(histories, "train_loss", DASHES), ...linesOf(histories, "val_loss")];
  const top = Math.ceil(Math.max(...losses.flatMap(({ points }) => points.map(([, y]) => y))));
  const common = { xTicks: epochTicks(Math.max(...lengths)), xTitle: "epoch", ...SIZE };
  const accuracies = linesOf(histories, "val_accuracy");
  const grey = "var(--soft)";
  return [
    html(
      ".split.even.training",
      html(
        "div",
        html("h3", "Loss during training"),
        chart({ label: "Loss by epoch", lines: losses, yTicks: ticksUpTo(top), ...common }),
      ),
      html(
        "div",
        html("h3", `Validation ${accuracy}`),
        chart({
          label: `${accuracy} by epoch`,
          lines: accuracies,
          yTicks: shareTicks(),
          ...common,
        }),
      ),
    ),
    html(
      ".key",
      modelEntries(models),
      entry({ colour: grey }, "validation"),
      entry({ colour: grey, dashes: DASHES }, "training"),
    ),
    html("p.note", "Each run was scored on its own validation images, which may differ."),
  ];
}
