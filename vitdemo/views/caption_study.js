// The study of captioners: each encoder and decoder's scores on Flickr8k.

import { seriesColour } from "./kit/chart.js";
import { html, put, say } from "./kit/dom.js";
import { mount } from "./kit/frame.js";
import { bold } from "./kit/text.js";

/** @import { Host, Sentence } from "./kit/types.js" */
/** @import { CaptionStudy, StudyRow } from "./messages.js" */

const METHOD =
  "Each was trained once on Flickr8k, and scored with three beams on its 1,000 test photos. " +
  "BLEU-4 runs from 0 to 1, and counts the runs of up to four words that a reference has too. " +
  "The line is its 95% interval. CIDEr-D counts rare words for more.";

/**
 * The two rows furthest apart in BLEU-4, among those that agree in one part and not in the other.
 * @type {(rows: StudyRow[], same: "encoder" | "decoder") => { from: StudyRow, to: StudyRow, gain: number }}
 */
function largestGain(rows, same) {
  const pairs = rows.flatMap((from) =>
    rows
      .filter((to) => to[same] === from[same])
      .map((to) => ({ from, to, gain: to.bleu_4 - from.bleu_4 })),
  );
  return pairs.sort((a, b) => b.gain - a.gain)[0];
}

/** @type {(study: CaptionStudy) => Sentence} */
export function describe({ rows }) {
  const [encoders, decoders] = [largestGain(rows, "decoder"), largestGain(rows, "encoder")];
  const part = encoders.gain > decoders.gain ? "encoder" : "decoder";
  return [
    bold(`The ${part} matters more. `),
    `With the same decoder, ${encoders.to.encoder} gains ${encoders.gain.toFixed(3)} of BLEU-4 `,
    `over ${encoders.from.encoder}. On ${decoders.from.encoder}, the best decoder gains `,
    `${decoders.gain.toFixed(3)} over the ${decoders.from.decoder}.`,
  ];
}

/** @type {(row: StudyRow, least: number, most: number) => HTMLElement} */
function interval({ decoder, bleu_4, bleu_4_low, bleu_4_high }, least, most) {
  /** @param {number} value */
  const at = (value) => `${(100 * (value - least)) / (most - least)}%`;
  const colour = seriesColour(decoder === "LSTM" ? 1 : 0);
  const style = `color: ${colour}; --low: ${at(bleu_4_low)}; --high: ${at(bleu_4_high)}; --at: ${at(bleu_4)}`;
  const label = `95% interval ${bleu_4_low.toFixed(3)} to ${bleu_4_high.toFixed(3)}`;
  return html(".interval", { style, role: "img", title: label, "aria-label": label });
}

/** @param {CaptionStudy} study */
function table({ rows }) {
  const least = Math.min(...rows.map((row) => row.bleu_4_low));
  const most = Math.max(...rows.map((row) => row.bleu_4_high));
  const header = html(
    "tr",
    html("th", { scope: "col" }, "Encoder, decoder"),
    html("th.bleu", { scope: "col", colspan: 2 }, "BLEU-4"),
    html("th", { scope: "col" }, "CIDEr-D"),
    html("th.wide", { scope: "col" }, "CIDEr-D on COCO"),
    html("th.wide", { scope: "col" }, "Encoder’s GFLOPs"),
  );
  const lines = [...rows]
    .sort((a, b) => b.bleu_4 - a.bleu_4)
    .map((row) =>
      html(
        "tr",
        html("th", { scope: "row" }, row.encoder, html("span.note", ` ${row.decoder}`)),
        html("td.bleu", row.bleu_4.toFixed(3)),
        html("td.plot", interval(row, least, most)),
        html("td", row.cider.toFixed(2)),
        html("td.wide", row.cider_coco.toFixed(2)),
        html("td.wide", row.encoder_gflops.toFixed(1)),
      ),
    );
  return html("table.ruled", header, lines);
}

/** @param {Host} host */
function render(host) {
  const [scores, sentence] = [html("div"), html("p.sentence")];

  /** @param {CaptionStudy} message */
  function draw(message) {
    put(scores, table(message));
    say(sentence, describe(message));
  }

  const body = [scores, sentence, html("p.note", METHOD)];
  return mount(host, { name: "caption_study", title: "Which captioner is best?", body, draw });
}

export default { render };
