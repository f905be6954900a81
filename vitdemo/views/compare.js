// Two classifiers on one photo.

import { chart, MAIN, REFERENCE, shareTicks, swatch, ticksUpTo } from "./kit/chart.js";
import { html, put, say } from "./kit/dom.js";
import { mount } from "./kit/frame.js";
import { titledBars } from "./kit/guesses.js";
import { mapCard } from "./kit/map_card.js";
import { bold, grouped, percent, quoted } from "./kit/text.js";

/** @import { Marks, Stroke, Tick } from "./kit/chart.js" */
/** @import { Host, Sentence } from "./kit/types.js" */
/** @import { Compare, Epoch, Side } from "./messages.js" */

/** @type {(compare: Compare) => Sentence} */
export function describe({ sides }) {
  const answering = sides.filter((side) => side.top.length);
  const answers = answering.map(({ model, top: [first], unfamiliar }) =>
    unfamiliar
      ? `${model} finds the photo unlike its training images`
      : `${model} says ${quoted(first.label)} (${percent(first.probability)})`,
  );
  const bothAnswer = answers.length === 2 && !answering.some((side) => side.unfamiliar);
  const agree = new Set(answering.map(({ top }) => top[0].label)).size === 1;
  return [
    bothAnswer && bold(agree ? "They agree: " : "They differ: "),
    answers.length > 0 && `${answers.join(", and ")}.`,
  ];
}

/** Names and values. @type {(side: Side) => string[][]} */
export function factsOf({ parameters, size, classes, base, scores }) {
  const facts = [
    ["Parameters", `${(parameters / 1e6).toFixed(1)}M`],
    ["Input", `${size[1]} × ${size[0]} px`],
    ["Classes", grouped(classes)],
  ];
  if (base) facts.push(["Fine-tuned from", base]);
  if (!scores) return facts;
  const { accuracy, low, high, macro_f1, loss } = scores;
  return [
    ...facts,
    ["Test accuracy", `${percent(accuracy)} (${percent(low)} to ${percent(high)})`],
    ["Macro-F1", macro_f1.toFixed(3)],
    ["Test loss", loss.toFixed(3)],
  ];
}

/** @param {Epoch[]} history */
function trainingCharts(history) {
  if (!history.length) {
    return html("p.note", "Only a vitdemo checkpoint carries scores and training curves.");
  }
  const every = Math.ceil(history.length / 6);
  const top = Math.ceil(Math.max(...history.flatMap((row) => [row.train_loss, row.val_loss])));

  /** @type {(name: keyof Epoch, stroke: Stroke) => Stroke & Marks} */
  const line = (name, stroke) => ({
    ...stroke,
    points: history.map((row) => [row.epoch, row[name]]),
    dots: history.length === 1,
  });
  /** @type {(title: string, lines: (Stroke & Marks)[], yTicks: Tick[]) => Element} */
  const panel = (title, lines, yTicks) =>
    chart({
      label: title,
      xTitle: title,
      lines,
      xTicks: history.map(({ epoch }) => [epoch, epoch % every ? "" : epoch]),
      yTicks,
      width: 280,
    });

  const losses = [line("train_loss", REFERENCE), line("val_loss", MAIN)];
  return [
    html(
      ".halves",
      panel("accuracy by epoch", [line("val_accuracy", MAIN)], shareTicks()),
      panel("loss by epoch", losses, ticksUpTo(top)),
    ),
    html(".key", swatch(MAIN), "validation", swatch(REFERENCE), "training"),
  ];
}

/** @param {Side} side */
function column(side) {
  const map = mapCard(side.framing, side.map, { curves: false, sinks: side.sinks });
  const prediction = html("div", titledBars("Prediction", side.top, side.unfamiliar));
  const facts = factsOf(side).map(([name, value]) =>
    html("div", html("dt", name), html("dd", value)),
  );
  return html(
    ".stack.side",
    html("h2", side.model),
    html(".split.even", map, prediction),
    html("dl.facts", facts),
    trainingCharts(side.history),
  );
}

/** @param {Host} host */
function render(host) {
  const [sentence, columns] = [html("p.sentence"), html(".split.even")];

  /** @param {Compare} message */
  function draw(message) {
    say(sentence, describe(message));
    put(columns, message.sides.map(column));
  }

  const body = [sentence, columns];
  return mount(host, { name: "compare", title: "Two models, one photo", body, draw });
}

export default { render };
