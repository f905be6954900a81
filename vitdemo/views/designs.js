// The stored curves of the ViT's designs in one chart, beside each design's test accuracy.

import { chart, roundTicks, seriesColour, swatch } from "./kit/chart.js";
import { button } from "./kit/controls.js";
import { html, pressOnly, put, say } from "./kit/dom.js";
import { mount } from "./kit/frame.js";
import { range } from "./kit/numbers.js";
import { bold, count, grouped, percent, wholePercent } from "./kit/text.js";

/** @import { Host, Sentence } from "./kit/types.js" */
/** @import { DesignCurves, Designs } from "./messages.js" */

const METRICS = /** @type {const} */ ([
  { key: "val_loss", title: "Validation loss" },
  { key: "train_loss", title: "Training loss" },
  { key: "val_accuracy", title: "Validation accuracy" },
]);

/** The most accurate first. @param {DesignCurves[]} curves */
const ranked = (curves) => curves.toSorted((a, b) => b.run.test.accuracy - a.run.test.accuracy);

/** @type {(designs: Designs) => Sentence} */
export function describe({ curves }) {
  const [best, ...others] = ranked(curves);
  const close = others.filter(({ run }) => run.test.high >= best.run.test.low);
  const worst = others.at(-1);
  return [
    `After ${count(best.run.val_loss.length, "epoch")}, `,
    bold(best.title),
    ` gets ${percent(best.run.test.accuracy)} of ${count(best.run.test.count, "test image")} right`,
    worst ? `, and ${worst.title} ${percent(worst.run.test.accuracy)}.` : ".",
    close.length > 0 &&
      ` The best one’s interval overlaps that of ${close.map(({ title }) => title).join(" and of ")}.`,
  ];
}

/** @type {(curves: DesignCurves[], metric: (typeof METRICS)[number], width: number) => Element} */
function plotOf(curves, { key, title }, width) {
  const values = curves.flatMap(({ run }) => run[key]);
  const format = key === "val_accuracy" ? wholePercent : String;
  return chart({
    label: `${title} of each design, epoch by epoch`,
    lines: curves.map(({ run, colour }) => ({
      colour: seriesColour(colour),
      points: run[key].map((value, index) => [index + 1, value]),
      dots: true,
    })),
    xTicks: range(curves[0].run[key].length).map((index) => [index + 1, index + 1]),
    yTicks: roundTicks(Math.min(...values), Math.max(...values), format),
    xTitle: "epoch",
    width,
    height: 300,
  });
}

/** @param {DesignCurves} curves */
function rowOf({ title, about, colour, run: { test, parameters } }) {
  return html(
    "li",
    html(".name", swatch({ colour: seriesColour(colour) }), html("b", title)),
    html("b", percent(test.accuracy)),
    html("span.note", `${about} ${grouped(parameters)} weights.`),
    html("span.note", `${percent(test.low)} to ${percent(test.high)}`),
  );
}

/** @param {Host} host */
function render(host) {
  /** @type {Designs} */
  let designs;

  const [plot, list] = [html("div"), html("ol.ranking")];
  const [sentence, note] = [html("p.sentence"), html("p.note")];
  const buttons = METRICS.map(({ title }, index) => button(title, () => paint(index)));

  /** @param {number} index */
  function paint(index) {
    pressOnly(buttons, index);
    put(plot, plotOf(designs.curves, METRICS[index], plot.clientWidth || 560));
  }

  /** @param {Designs} message */
  function draw(message) {
    designs = message;
    put(list, ranked(designs.curves).map(rowOf));
    say(sentence, describe(designs));
    const shape = `${count(designs.depth, "block")} of width ${designs.width}`;
    put(note, `Each has ${shape}, and was trained once on CIFAR-10, with one recipe and one seed.`);
    paint(0);
  }

  const left = html(".stack", html(".tools", buttons), plot);
  const right = html("div", html("h3", "Test accuracy, with its 95% interval"), list);
  const body = [html(".split.even", left, right), html("div", sentence, note)];
  return mount(host, { name: "designs", title: "Which design learns best", body, draw });
}

export default { render };
