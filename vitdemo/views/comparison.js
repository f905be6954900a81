// Two classifiers on one set: which is better, where, and how robust each is.

import { trainingCurves } from "./comparison.training.js";
import { chart, seriesColour, shareTicks, swatch } from "./kit/chart.js";
import { html, put } from "./kit/dom.js";
import { epsilonTicks, placesOf } from "./kit/epsilon.js";
import { mount } from "./kit/frame.js";
import { count, percent, quoted, worded } from "./kit/text.js";

/** @import { Host } from "./kit/types.js" */
/** @import { Comparison, Pictured } from "./messages.js" */

/** @param {Comparison} comparison */
function classTable({ models, classes }) {
  const header = ["Class", "Images", ...models, "Change"].map((name) => html("th", name));
  const rows = classes.map(({ label, count: images, accuracy: [first, second] }) => {
    const points = 100 * (second - first);
    const change = html(
      `td.${points > 0 ? "good" : points < 0 ? "bad" : ""}`,
      `${points > 0 ? "+" : ""}${points.toFixed(1)}`,
    );
    const cells = [images, percent(first), percent(second)].map((value) => html("td", value));
    return html("tr", html("th", worded(label)), cells, change);
  });
  return html("table.ruled", html("tr", header), rows);
}

/** @param {Comparison} comparison */
function robustness({ models, stops, curves, attacked }) {
  const places = placesOf(stops);
  const lines = curves.map((curve, side) => ({
    colour: seriesColour(side),
    points: (curve ?? []).map(({ accuracy }, at) => [places[at], accuracy]),
    band: (curve ?? []).map(({ low, high }, at) => [places[at], low, high]),
  }));
  const xTitle = `epsilon, ${stops.unit_name}; the bands are 95% intervals`;
  const axes = { xTicks: epsilonTicks(stops, 560), yTicks: shareTicks(), xTitle };
  return [
    html("h3", `Under PGD, on ${count(attacked, "image")}`),
    chart({ label: "Accuracy against epsilon", lines, ...axes, width: 560, height: 260 }),
    html(
      ".key",
      models.map((name, side) => [swatch({ colour: seriesColour(side) }), name]),
    ),
  ];
}

/** @type {(pictured: Pictured, models: string[]) => HTMLElement} */
function card({ image: { file, label, predicted, right }, pictures }, models) {
  const answers = predicted.map((said, side) =>
    html(`span.${side === right ? "good" : "bad"}`, { title: models[side] }, quoted(said)),
  );
  const parts = [html("span", { title: file }, worded(label)), ...answers];
  return html(
    ".three",
    pictures.map((picture, at) => html("figure", picture.cloneNode(), parts[at])),
  );
}

/** @param {Host} host */
function render(host) {
  const [warnings, sentence, tables] = [html("div"), html("p.sentence"), html(".split.even")];
  const [heading, cards, training] = [html("h3"), html(".cards"), html(".stack")];

  /** @param {Comparison} message */
  function draw(message) {
    const { models, pictured, attacked } = message;
    put(
      warnings,
      message.warnings.map((warning) => html("p.notice", warning)),
    );
    put(sentence, message.verdict);
    put(tables, classTable(message), html(".robustness", attacked > 0 && robustness(message)));
    put(
      heading,
      pictured.length > 0 &&
        `Where they differ: the photo, then the maps of ${models.join(" and of ")}`,
    );
    put(
      cards,
      pictured.map((each) => card(each, models)),
    );
    put(training, trainingCurves(models, message.histories, "accuracy"));
  }

  const body = [html("div", warnings, sentence), tables, html("div", heading, cards), training];
  return mount(host, {
    name: "comparison",
    title: "Two models, one set",
    strict: true,
    body,
    draw,
  });
}

export default { render };
