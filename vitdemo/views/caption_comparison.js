// Two captioners on one set: which is better, and the captions on which they differ most.

import { trainingCurves } from "./comparison.training.js";
import { seriesColour, swatch } from "./kit/chart.js";
import { html, put } from "./kit/dom.js";
import { mount } from "./kit/frame.js";
import { count } from "./kit/text.js";

/** @import { Host } from "./kit/types.js" */
/** @import { CaptionComparison, PairedScore, PicturedCaptions } from "./messages.js" */

/** @param {number} value */
const signed = (value) => `${value < 0 ? "−" : "+"}${Math.abs(value).toFixed(3)}`;

/** @type {(name: string, score: PairedScore) => HTMLElement} */
function scoreRow(name, { first, second, difference, low, high }) {
  const interval = html("span.note", ` (${signed(low)} to ${signed(high)})`);
  return html(
    "tr",
    html("th", { scope: "row" }, name),
    [first, second].map((value) => html("td", value.toFixed(3))),
    html("td", signed(difference), interval),
  );
}

/** @param {CaptionComparison} comparison */
function scoreTable({ models, bleu_4, cider }) {
  const header = ["Score", ...models, "Second less first (95% interval)"];
  return html(
    "table",
    html(
      "tr",
      header.map((name) => html("th", { scope: "col" }, name)),
    ),
    scoreRow("BLEU-4", bleu_4),
    scoreRow("CIDEr-D", cider),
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
        html(
          ".key",
          models.map((name, side) => [swatch({ colour: seriesColour(side) }), name]),
        ),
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
