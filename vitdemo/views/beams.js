// The beam search: its captions, each word's map and alternatives, and the tree, step by step.

import {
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
import { button, slider } from "./kit/controls.js";
import { html, pressOnly, put } from "./kit/dom.js";
import { mount } from "./kit/frame.js";
import { cellsOf } from "./kit/numbers.js";
import { picture, wholeOf } from "./kit/picture.js";
import { distinctly, percent, quoted } from "./kit/text.js";

/** @import { Host } from "./kit/types.js" */
/** @import { Beams, Caption, Update, Word } from "./messages.js" */

const STEP_MILLISECONDS = 900;

/** @type {(caption: Caption, score: string, onclick: () => void) => HTMLElement} */
function captionItem({ text, finished }, score, onclick) {
  const words = html("span", text || "(nothing)", !finished && html("i", " (unfinished)"));
  return html("li", html("button", { onclick }, words, html("span.value", score)));
}

/** @type {(word: Word, firstToken: string) => HTMLElement[]} */
function alternativesTo({ text, length, alternatives }, firstToken) {
  const rows = alternatives.map(([token, probability]) => ({ label: spelled(token), probability }));
  const marked = alternatives.findIndex(([token]) => token === firstToken);
  const title = `The choices ${length > 1 ? "at the start of" : "at"} ${quoted(text)}`;
  return [html("h3", title), bars(rows, { marked })];
}

/** @type {(beams: Beams, word: Word, isWorking: boolean) => string} */
export function describeMap({ model, captions }, { text, map }, isWorking) {
  if (map && Math.max(...cellsOf(map)) === 0)
    return `No part of the photo supports ${quoted(text)}.`;
  if (map) return `Where ${model} finds ${quoted(text)}. Only a noun’s map can be checked.`;
  if (isWorking) return "The maps are on their way.";
  if (captions[0].words.some((word) => word.map)) return "Only the best caption has maps here.";
  return "This decoder reads one summary of the photo, so it has no maps.";
}

/** @param {Beams} beams */
const scoresOf = ({ captions }) => String(captions.map(({ score }) => score));

/** @param {Host} host */
function render(host) {
  /** @type {Beams} */
  let beams;
  /** @type {Caption | undefined} */
  let caption;
  /** @type {number | undefined} */
  let timer;
  let shown = Infinity; // how many steps of the search are drawn
  let chosen = 0; // the caption whose words show
  let explained = 0; // the word whose map and alternatives show
  let isWorking = false;

  const photo = picture("The photo, and where the word is found", 448);
  const [mapKey, alternatives, words] = [html("div"), html("div"), html(".words")];
  const [list, sentence] = [html("ol.captions"), html("p.sentence")];
  const tree = html(".scroll", { tabindex: 0, role: "group", "aria-label": "The search tree" });
  const detail = html("p.sentence.reserved");
  const rule = html("p.note");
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

  /** @param {number} index */
  function explainWord(index) {
    const word = caption?.words[index];
    explained = index;
    pressOnly(words.children, index);
    photo.show(wholeOf(beams.photo), { map: word?.map });
    if (!caption || !word) {
      put(alternatives);
      put(mapKey);
      return;
    }
    const firstToken = beams.steps[word.step][pathOf(beams, caption)[word.step]].word;
    put(alternatives, alternativesTo(word, firstToken));
    const note = html("p.note", describeMap(beams, word, isWorking));
    put(mapKey, word.map && legend(scaleOf(word.map), percent), note);
  }

  /** @param {number} index */
  function select(index) {
    chosen = index;
    caption = beams.stop ? beams.captions[index] : undefined;
    pressOnly(list.querySelectorAll("button"), index);
    drawTree();
    const chips = caption?.words.map(({ text }, at) => {
      const explain = () => explainWord(at);
      return button(text, explain, { onpointerenter: explain, onfocus: explain });
    });
    put(words, chips);
    explainWord(caption?.noun ?? 0);
  }

  /** @type {(message: Beams, update: Update) => void} */
  function draw(message, { status }) {
    // The maps come after the search, and must not move what the reader is looking at.
    const isSameSearch =
      isWorking && beams.stop && message.stop && scoresOf(beams) === scoresOf(message);
    isWorking = status === "working";
    beams = message;
    if (isSameSearch) {
      caption = beams.captions[chosen];
      return explainWord(explained);
    }
    shown = Infinity;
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

  const figure = html("figure", photo.node, mapKey);
  const body = [
    html(".overview", figure, html(".stack", words, list, sentence, rule), alternatives),
    html(".stepping", play, stepper.node),
    treeKey(),
    tree,
    detail,
  ];
  const title = "The search for a caption";
  return mount(host, { name: "beams", title, body, draw, cleanups: [pause] });
}

export default { render };
