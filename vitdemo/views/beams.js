// The beam search: its captions, each token's alternatives, and the tree, step by step.

import {
  describeCaptionSinks,
  describeNode,
  describeSearch,
  describeStep,
  liveBeams,
  pathOf,
  spelled,
} from "./beams.search.js";
import { COLUMN, treeKey, treeOf } from "./beams.tree.js";
import { bars } from "./kit/bars.js";
import { legend, scaleOf } from "./kit/colours.js";
import { button, slider, toggle } from "./kit/controls.js";
import { html, pressOnly, put } from "./kit/dom.js";
import { mount } from "./kit/frame.js";
import { indexOfLeast } from "./kit/numbers.js";
import { picture, wholeOf } from "./kit/picture.js";
import { withoutCells } from "./kit/sinks.js";
import { distinctly, percent } from "./kit/text.js";

/** @import { Grid, Host } from "./kit/types.js" */
/** @import { Beams, Caption, Word } from "./messages.js" */

const STEP_MILLISECONDS = 900;

/** @type {(caption: Caption, score: string, onclick: () => void) => HTMLElement} */
function captionItem({ text, finished }, score, onclick) {
  const words = html("span", text || "(nothing)", !finished && html("i", " (unfinished)"));
  return html("li", html("button", { onclick }, words, html("span.value", score)));
}

/** @type {(word: Word, token: string) => HTMLElement[]} */
function alternativesTo({ alternatives }, token) {
  const rows = alternatives.map(([text, probability]) => ({ label: spelled(text), probability }));
  const marked = alternatives.findIndex(([text]) => text === token);
  return [html("h3", `Instead of “${spelled(token)}”`), bars(rows, { marked })];
}

/** @type {(attention: Grid | null, token: string) => HTMLElement[]} */
function attentionKey(attention, token) {
  if (!attention) return [html("p.note", "This decoder has no attention to the image.")];
  const note = html("p.note", `Attention to the image for “${spelled(token)}”.`);
  return [legend(scaleOf(attention), percent), note];
}

/** @param {Host} host */
function render(host) {
  /** @type {Beams} */
  let beams;
  /** @type {Caption | undefined} */
  let caption;
  /** @type {number | undefined} */
  let timer;
  let shown = Infinity; // how many steps of the search are drawn
  let explained = 0; // the token whose alternatives and attention show

  const photo = picture("The photo, and where the decoder looked", 448);
  const [attention, alternatives, words] = [html("div"), html("div"), html(".words")];
  const [list, sentence] = [html("ol.captions"), html("p.sentence")];
  const tree = html(".scroll", { tabindex: 0, role: "group", "aria-label": "The search tree" });
  const detail = html("p.sentence.reserved");
  const [rule, sinks] = [html("p.note"), html("p.note")];
  const noSinks = toggle("Leave out sinks", () => explainToken(explained));
  noSinks.input.checked = true;
  const play = button("Play", () => (timer === undefined ? start() : pause()));
  const stepper = slider("Step", (step) => {
    pause();
    showStep(step);
  });

  function drawTree() {
    const [drawn, all] = [Math.min(shown, beams.steps.length), beams.steps.length];
    stepper.show(drawn - 1, all - 1, `${drawn} of ${all}`);
    const leader = caption ?? liveBeams(beams)[0];
    /** @type {(step: number, place: number) => void} */
    const onpoint = (step, place) => put(detail, describeNode(beams, step, place));
    put(tree, treeOf(beams.steps, drawn, leader ? pathOf(beams, leader) : [], onpoint));
  }

  /** @param {number} step */
  function showStep(step) {
    shown = step + 1;
    drawTree();
    put(detail, describeStep(beams, step));
    tree.scrollLeft = (shown + 1) * COLUMN - tree.clientWidth;
  }

  function start() {
    const advance = () => (shown < beams.steps.length ? showStep(shown) : pause());
    if (shown >= beams.steps.length) showStep(0);
    timer = setInterval(advance, STEP_MILLISECONDS);
    play.textContent = "Pause";
  }

  function pause() {
    clearInterval(timer);
    timer = undefined;
    play.textContent = "Play";
  }

  /** The chosen caption's nodes, if the decoder's thoughts on them were kept. */
  const tokens = () =>
    caption?.words.length ? pathOf(beams, caption).map((at, step) => beams.steps[step][at]) : [];

  /** @param {number} step */
  function explainToken(step) {
    const [word, token] = [caption?.words[step], tokens()[step]?.word];
    const crossed = caption?.sinks.cells ?? [];
    const whole = word?.attention ?? null;
    const map = whole && noSinks.input.checked ? withoutCells(whole, crossed) : whole;
    explained = step;
    pressOnly(words.children, step);
    photo.show(wholeOf(beams.photo), { map, crossed });
    put(alternatives, word && alternativesTo(word, token));
    put(attention, word && attentionKey(map, token));
    put(sinks, caption && crossed.length > 0 && describeCaptionSinks(caption.sinks));
    noSinks.node.hidden = !crossed.length;
  }

  /** @param {number} index */
  function select(index) {
    caption = beams.stop ? beams.captions[index] : undefined;
    pressOnly(list.querySelectorAll("button"), index);
    drawTree();
    const chips = tokens().map(({ word }, step) => {
      const explain = () => explainToken(step);
      return button(spelled(word), explain, { onpointerenter: explain, onfocus: explain });
    });
    put(words, chips);
    // The least certain token has the most to show.
    const certainty = tokens().map((node) => (node.forced ? 1 : node.probability));
    explainToken(indexOfLeast(certainty));
  }

  /** @param {Beams} message */
  function draw(message) {
    [beams, shown] = [message, Infinity];
    pause();
    play.disabled = stepper.input.disabled = !beams.steps.length;
    const scores = distinctly(
      beams.captions.map(({ score }) => score),
      3,
    );
    put(
      list,
      beams.stop
        ? beams.captions.map((each, index) => captionItem(each, scores[index], () => select(index)))
        : liveBeams(beams).map(({ text }) => html("li.live", `${text} …`)),
    );
    put(rule, beams.rule);
    put(sentence, describeSearch(beams));
    put(detail, "Point at a token to see what became of it, or step through the search.");
    select(0);
    tree.scrollLeft = beams.stop ? 0 : tree.scrollWidth;
  }

  const figure = html("figure", photo.node, attention, sinks, noSinks.node);
  const body = [
    html(".overview", figure, html(".stack", list, words, sentence, rule), alternatives),
    html(".stepping", play, stepper.node),
    treeKey(),
    tree,
    detail,
  ];
  const title = "The search for a caption";
  return mount(host, { name: "beams", title, body, draw, cleanups: [pause] });
}

export default { render };
