// Several captioners on one photo, greedy against beam, and their BLEU against typed references.

import { button } from "./kit/controls.js";
import { html, put } from "./kit/dom.js";
import { choose, hasPython, mount } from "./kit/frame.js";
import { count, distinctly } from "./kit/text.js";

/** @import { Host } from "./kit/types.js" */
/** @import { BestCaption, Captioners, CaptionersChoice } from "./messages.js" */

const RUNS = /** @type {const} */ ([1, 2, 3, 4]);
const BLEU_CAVEAT =
  " BLEU is meant for a whole set: for one caption it is 0 as soon as no run of that length " +
  "matches, and CIDEr has no meaning.";

/** @param {Captioners} captioners */
export function describe({ captions }) {
  const searches = count(captions.length, "search", "searches");
  const different = count(new Set(captions.map(({ text }) => text)).size, "different caption");
  const several = new Set(captions.map(({ model }) => model)).size > 1;
  const caveat = several ? " Only scores of one model can be compared." : "";
  return `${searches} gave ${different}.${caveat}${captions[0].matches ? BLEU_CAVEAT : ""}`;
}

/** @type {(text: string, longestRun: number) => (HTMLElement | string)[]} */
const underlined = (text, longestRun) => [html(`span.gram-${longestRun}`, text), " "];

/** @type {(caption: BestCaption, score: string) => HTMLElement} */
function row({ model, width, text, finished, matches }, score) {
  const words = matches?.words.map(([word, longestRun]) => underlined(word, longestRun));
  const bleu =
    matches &&
    RUNS.map((n) =>
      html("span", html("span.note", `BLEU-${n} `), matches.scores[`bleu_${n}`].toFixed(3)),
    );
  return html(
    ".row",
    html("h3", `${model}, ${width === 1 ? "greedy" : count(width, "beam")}`),
    html("p.caption", words ?? (text || "(nothing)"), !finished && html("i", " (unfinished)")),
    html(".tools", html("span", html("span.note", "score "), score), bleu),
  );
}

/** @param {Host<CaptionersChoice>} host */
function render(host) {
  const [rows, key, sentence] = [html(".rows"), html(".key"), html("p.sentence")];

  /** @param {Captioners} message */
  function draw(message) {
    const samples = RUNS.map((n) => underlined(count(n, "word"), n));
    const scores = distinctly(
      message.captions.map(({ score }) => score),
      3,
    );
    put(
      rows,
      message.captions.map((caption, index) => row(caption, scores[index])),
    );
    put(key, message.captions[0].matches && ["Found in a reference as part of a run of", samples]);
    put(sentence, describe(message));
  }

  const empty =
    hasPython(host.model) &&
    html(
      ".tools",
      button("Greedy against beam", () => choose(host.model, { requested: true })),
      html("span.note", "Or add captioners, or type references, above."),
    );
  const body = [rows, key, sentence];
  return mount(host, { name: "captioners", title: "Side by side", empty, body, draw });
}

export default { render };
