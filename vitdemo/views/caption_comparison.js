// Two captioners on one set: which is better, and the captions on which they differ most.

import { modelEntries, trainingCurves } from "./comparison.training.js";
import { seriesColour } from "./kit/chart.js";
import { html, put } from "./kit/dom.js";
import { mount } from "./kit/frame.js";
import { count } from "./kit/text.js";

/** @import { Host } from "./kit/types.js" */
/** @import { CaptionComparison, PairedScore, PicturedCaptions } from "./messages.js" */

/** @param {number} value */
const signed = (value) => `${value < 0 ? "−" : "+"}${Math.abs(value).toFixed(3)}`;

/** @param {PairedScore} score */
const differenceCell = ({ difference, low, high }) =>
  html("td.text", signed(difference), html("span.note", ` (${signed(low)} to ${signed(high)})`));

/** @param {CaptionComparison} comparison */
function scoreTable({ models, bleu_4, cider }) {
  /** @type {(name: string, cells: HTMLElement[]) => HTMLElement} */
  const row = (name, cells) => html("tr", html("th", { scope: "row" }, name), cells);
  /** @param {"first" | "second"} side */
  const scoresOf = (side) => [bleu_4, cider].map((score) => html("td", score[side].toFixed(3)));
  const header = ["Model", "BLEU-4", "CIDEr-D"].map((name) => html("th", { scope: "col" }, name));
  return html(
    "table.ruled",
    html("tr", header),
    row(models[0], scoresOf("first")),
    row(models[1], scoresOf("second")),
    row("Second less first (95% interval)", [bleu_4, cider].map(differenceCell)),
  );
}

/** @type {(pictured: PicturedCaptions, models: string[]) => HTMLElement} */
function card({ image: { file, captions, cider, reference }, thumbnail }, models) {
  const picture = /** @type {HTMLImageElement} */ (thumbnail.cloneNode());
  picture.alt = file;
  const lines = captions.map((text, side) =>
    html(
      "p",
      { title: models[side], style: `color: ${seriesColour(side)}` },
      text || "(nothing)",
      html("span.note", ` ${cider[side].toFixed(2)}`),
    ),
  );
  return html(".pair", picture, html("div", lines, html("p.note", `Reference: ${reference}`)));
}

/** @param {Host} host */
function render(host) {
  const [warnings, sentence] = [html("div"), html("p.sentence")];
  const [scores, examples, training] = [html("div"), html(".stack"), html(".stack")];

  /** @param {CaptionComparison} message */
  function draw(message) {
    const { models, pictured } = message;
    put(
      warnings,
      message.warnings.map((warning) => html("p.notice", warning)),
    );
    put(sentence, `${count(message.count, "image")}. ${message.verdict}`);
    put(scores, scoreTable(message));
    put(
      examples,
      pictured.length > 0 && [
        html("h3", "Where each leads by most, with the caption’s CIDEr-D"),
        html(".key", modelEntries(models)),
        html(
          ".cards",
          pictured.map((each) => card(each, models)),
        ),
      ],
    );
    put(training, trainingCurves(models, message.histories, "next-word accuracy"));
  }

  const body = [html("div", warnings, sentence), scores, examples, training];
  return mount(host, { name: "caption_comparison", title: "Two captioners, one set", body, draw });
}

export default { render };
