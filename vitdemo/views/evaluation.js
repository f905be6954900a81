// A classifier's scores on a set: overall, for each class, and what it confuses with what.

import { html, put, say } from "./kit/dom.js";
import { mount } from "./kit/frame.js";
import { bold, count, grouped, percent, worded } from "./kit/text.js";

/** @import { Child, Host, Sentence } from "./kit/types.js" */
/** @import { Evaluation, Scores } from "./messages.js" */

const MAX_CLASSES = 20; // beyond it, only the weakest classes and commonest mistakes are shown

/** @type {(evaluation: Evaluation) => Sentence} */
export function describe({ model, scores }) {
  const right = grouped(Math.round(scores.accuracy * scores.count));
  return [
    `${model} is right on ${right} of ${count(scores.count, "image")}: `,
    bold(percent(scores.accuracy)),
    ` (95% interval ${percent(scores.low)} to ${percent(scores.high)}). `,
    `Macro-F1 is ${scores.macro_f1.toFixed(3)}, and the loss ${scores.loss.toFixed(3)}.`,
  ];
}

/** The classes that have images, or the weakest of them. @param {Scores} scores */
export function listedClasses({ per_class }) {
  const present = per_class.filter((each) => each.count > 0);
  if (present.length <= MAX_CLASSES) return present;
  return present.sort((a, b) => a.f1 - b.f1).slice(0, MAX_CLASSES);
}

/** @param {Scores} scores */
export function commonestMistakes({ confusion, per_class }) {
  const mistakes = confusion.flatMap((row, truth) =>
    row.flatMap((images, predicted) =>
      images && predicted !== truth
        ? [{ label: per_class[truth].label, predicted: per_class[predicted].label, images }]
        : [],
    ),
  );
  return mistakes.sort((a, b) => b.images - a.images).slice(0, MAX_CLASSES);
}

/** @type {(title: string, selector: string, header: Child[], rows: Child[]) => HTMLElement} */
function table(title, selector, header, rows) {
  const head = html(
    "tr",
    header.map((name) => html("th", { scope: "col" }, name)),
  );
  const body = rows.map((cells) => html("tr", cells));
  return html("div", html("h3", title), html(".scroll", html(selector, head, body)));
}

/** @param {string} label */
const rowName = (label) => html("th", { scope: "row" }, worded(label));

/** @param {Scores} scores */
function classTable(scores) {
  const listed = listedClasses(scores);
  const present = scores.per_class.filter((each) => each.count > 0).length;
  const rows = listed.map(({ label, count, precision, recall, f1 }) => [
    rowName(label),
    [count, percent(precision), percent(recall), f1.toFixed(3)].map((value) => html("td", value)),
  ]);
  const title =
    listed.length < present ? `The ${listed.length} weakest of ${present} classes` : "Classes";
  return table(title, "table.classes", ["Class", "Images", "Precision", "Recall", "F1"], rows);
}

/** @param {Scores} scores */
function confusionMatrix({ confusion, per_class }) {
  const rows = per_class.map(({ index, label, count }, truth) => [
    rowName(`${index} ${label}`),
    confusion[truth].map((images, predicted) => {
      if (!images) return html("td");
      const style = `--share: ${percent(0.12 + 0.3 * Math.sqrt(images / count))}`;
      const title = `${images} of ${label} called ${per_class[predicted].label}`;
      return html(predicted === truth ? "td.hit" : "td.miss", { style, title }, images);
    }),
  ]);
  const header = ["", ...per_class.map(({ index }) => index)];
  return table("True class by row, predicted by column", "table.matrix", header, rows);
}

/** @param {Scores} scores */
function mistakeTable(scores) {
  const rows = commonestMistakes(scores).map(({ label, predicted, images }) => [
    rowName(label),
    html("td", worded(predicted)),
    html("td", images),
  ]);
  return table("The commonest mistakes", "table.mistakes", ["Class", "Called", "Images"], rows);
}

/** @param {Host} host */
function render(host) {
  const [warnings, sentence, tables] = [html("div"), html("p.sentence"), html(".split.even")];

  /** @param {Evaluation} message */
  function draw(message) {
    const { scores } = message;
    const few = scores.per_class.length <= MAX_CLASSES;
    put(
      warnings,
      message.warnings.map((warning) => html("p.notice", warning)),
    );
    say(sentence, describe(message));
    put(tables, classTable(scores), few ? confusionMatrix(scores) : mistakeTable(scores));
  }

  const body = [html("div", warnings, sentence), tables];
  return mount(host, { name: "evaluation", title: "Scores on the set", body, draw });
}

export default { render };
