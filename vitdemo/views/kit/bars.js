import { html } from "./dom.js";
import { percent, worded } from "./text.js";

/**
 * Predictions as labelled bars.
 * @param {{ label: string, probability: number }[]} predictions
 * @param {{ marked?: number, whole?: number }} options `whole` is the probability that fills a bar.
 */
export function bars(predictions, { marked = 0, whole = 1 } = {}) {
  const rows = predictions.map(({ label, probability }, place) =>
    html(
      place === marked ? "li.marked" : "li",
      html("span.name", { title: label }, worded(label)),
      html("span.value", percent(probability)),
      html("span.track", html("span", { style: `width: ${(100 * probability) / whole}%` })),
    ),
  );
  return html("ol.bars", rows);
}
