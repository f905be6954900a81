// A photo that changes until a captioner says the attacker's sentence.

import { pathOf, spelled } from "./beams.search.js";
import { treeKey, treeOf } from "./beams.tree.js";
import { triptych } from "./fooled.panels.js";
import { button } from "./kit/controls.js";
import { download, html, put, say } from "./kit/dom.js";
import { choose, hasPython, mount } from "./kit/frame.js";
import { bold, count, percent, wholePercent } from "./kit/text.js";

/** @import { Host, Sentence } from "./kit/types.js" */
/** @import { Dictation, DictationChoice, Said } from "./messages.js" */

const LATEST_CAPTIONS = 3;

/** @type {(dictation: Dictation) => Sentence} */
export function describe({ model, sentence, epsilon, away, step, said, ...dictation }) {
  const caption = `“${said.at(-1)?.text}”`;
  const spent = `${count(step, "step")}, with no pixel changed by more than ${epsilon}/255`;
  if (dictation.succeeded && !step) return [`${model} says `, bold(caption), " with no attack."];
  if (dictation.succeeded) return [`After ${spent}, ${model} says `, bold(caption, "bad"), "."];
  if (dictation.succeeded === false) {
    const outcome = away ? `still says ${caption}` : `says ${caption}, and not “${sentence}”`;
    return [bold("The attack failed. "), `After ${spent}, ${model} ${outcome}.`];
  }
  const whole = dictation.probabilities.reduce((product, each) => product * each, 1);
  return [`After ${spent}, ${model} gives the whole sentence a probability of ${percent(whole)}.`];
}

/** @type {(word: string, probability: number) => HTMLElement} */
function wordMeter(word, probability) {
  const track = html("span.track", html("span", { style: `width: ${100 * probability}%` }));
  return html("li", html("b", word), track, html("span.note", wholePercent(probability)));
}

/** The first caption, and the latest few. @param {Said[]} said */
function captionItems([first, ...later]) {
  /** @param {Said} said */
  const item = ({ step, text }) =>
    html("li", html("span.note", step ? `step ${step}` : "clean"), html("span", text));
  return [first, ...later.slice(-LATEST_CAPTIONS)].map(item);
}

/** @param {Host<DictationChoice>} host */
function render(host) {
  /** @type {Dictation} */
  let dictation;

  const pictures = triptych();
  const [aim, words, captions] = [html("h3"), html("ol.meters"), html("ol.said")];
  const [sentence, treeTitle] = [html("p.sentence"), html("h3")];
  const tree = html(".scroll", {
    tabindex: 0,
    role: "group",
    "aria-label": "The search on the attacked photo",
  });
  const save = button("Download the attacked PNG", () =>
    download("dictated.png", dictation.attacked.src),
  );

  /** @param {Dictation} message */
  function draw(message) {
    dictation = message;
    const { probabilities, searched, succeeded } = message;
    pictures.show(message.clean, message.attacked);
    put(aim, `${message.away ? "Its own" : "Your"} sentence, and each token's probability`);
    const tokens = [...message.words.map((word) => word || "␣"), spelled("")];
    put(
      words,
      tokens.map((token, at) => wordMeter(token, probabilities[at])),
    );
    put(captions, captionItems(message.said)).classList.toggle("reached", succeeded === true);
    say(sentence, describe(message));
    save.hidden = !succeeded;
    if (!searched) return;
    const [step, place] = searched.best;
    const winning = pathOf(searched, { step, place });
    put(treeTitle, `The beam search ${searched.step ? `after step ${searched.step}` : "before"}`);
    put(
      tree,
      treeOf(searched.steps, searched.steps.length, winning, () => {}),
    );
  }

  const start = button("Try an example", () => choose(host.model, { query: 0 }));
  const invitation = "Type any sentence above, and the photo changes until the captioner says it.";
  const told = html(
    ".stack",
    html("div", aim, words),
    html("div", html("h3", "It says"), captions),
  );
  const body = [
    html(".overview", pictures.node, told),
    html(".spread", sentence, save),
    html("div", treeTitle, treeKey()),
    tree,
  ];
  return mount(host, {
    name: "dictation",
    title: "Put words in its mouth",
    empty: hasPython(host.model) && html(".tools.invitation", start, html("span.note", invitation)),
    body,
    draw,
  });
}

export default { render };
