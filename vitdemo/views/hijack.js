// An attack on one patch: the patch, the attention that it draws, and the prediction, step by step.

import { bars } from "./kit/bars.js";
import { chart, MAIN, seriesColour, shareTicks, swatch } from "./kit/chart.js";
import { legend, scaleOf } from "./kit/colours.js";
import { button, slider } from "./kit/controls.js";
import { download, html, penOf, put, say } from "./kit/dom.js";
import { choose, hasPython, mount } from "./kit/frame.js";
import { cellsOf } from "./kit/numbers.js";
import { picture, rectangleOf, wholeOf } from "./kit/picture.js";
import { bold, count, percent, placeOf, quoted, worded } from "./kit/text.js";

/** @import { Tick } from "./kit/chart.js" */
/** @import { Host, Sentence } from "./kit/types.js" */
/** @import { Hijack, HijackChoice, HijackFrame } from "./messages.js" */

/** Python reads it as "a patch of your choosing", since the grid is not known before it answers. */
const ANY_PATCH = -1;
const ATTENTION = { colour: seriesColour(1) };

/** @type {(hijack: Hijack, frame: HijackFrame) => number} */
const shareOf = ({ query }, { attention }) => (attention ? cellsOf(attention)[query] : 0);

/** @type {(hijack: Hijack, index: number) => Sentence} */
export function describe(hijack, index) {
  const { model, grid, query, original, target, frames, steps } = hijack;
  const [first, frame] = [frames[0], frames[index]];
  const answer = bold(quoted(frame.answer), frame.fooled ? "bad" : undefined);
  const patch = `1 patch of ${grid[0] * grid[1]} (${placeOf(query, grid)})`;
  const hasFailed = steps !== null && index === frames.length - 1 && !frame.fooled;
  const attention =
    index > 0 &&
    frame.attention &&
    ` That patch's share of the last attention went from ${percent(shareOf(hijack, first))} to ` +
      `${percent(shareOf(hijack, frame))}.`;
  if (hasFailed) {
    const aim = target ? `, and not ${quoted(target)}.` : ".";
    const tried = `After ${count(steps, "step")} on ${patch}, ${model} says `;
    return [bold("The attack failed. "), tried, answer, aim, attention];
  }
  if (!frame.step) return [`${model} says `, answer, `. Only ${patch} may change.`];
  const after = `After ${count(frame.step, "step")} on ${patch}, ${model}`;
  if (frame.answer === original) return [`${after} still says `, answer, ".", attention];
  return [`${after} says `, answer, ` in place of ${quoted(original)}.`, attention];
}

/** @param {Hijack} hijack */
function progressChart(hijack) {
  const { frames, target, original } = hijack;
  const last = Math.max(10, 10 * Math.ceil(frames[frames.length - 1].step / 10));
  /** @type {(value: (frame: HijackFrame) => number) => number[][]} */
  const pointsOf = (value) => frames.map((frame) => [frame.step, value(frame)]);
  const lines = [
    { ...MAIN, name: quoted(target ?? original), points: pointsOf(({ followed }) => followed) },
    {
      ...ATTENTION,
      name: "attention on the patch",
      points: pointsOf((frame) => shareOf(hijack, frame)),
    },
  ].slice(0, frames[0].attention ? 2 : 1);
  const drawn = chart({
    label: "The probability and the patch's share of attention, at each step",
    lines,
    xTicks: /** @type {Tick[]} */ ([0, last / 2, last].map((step) => [step, step])),
    yTicks: shareTicks(),
    xTitle: "step",
    marker: 0,
    height: 130,
  });
  const key = lines.map((line) => html("span.entry", swatch(line), line.name));
  return { drawn, key: html(".key", key) };
}

/** @type {(canvas: HTMLCanvasElement, patch: HTMLImageElement, area: number[]) => void} */
function paintPatch(canvas, patch, [left, top, width, height]) {
  const pen = Object.assign(penOf(canvas), { imageSmoothingEnabled: false });
  pen.drawImage(patch, left, top, width, height);
}

/** @param {Host<HijackChoice>} host */
function render(host) {
  /** @type {Hijack} */
  let hijack;
  /** @type {ReturnType<typeof progressChart>} */
  let progress;
  /** The step that is shown. It follows the attack until the slider is moved back. */
  let wanted = Infinity;
  /** @type {number | null} */
  let cursor = null;

  const live = hasPython(host.model);
  const help = "Click a patch to attack it. Arrow keys move, and Enter attacks.";
  const photo = picture(live ? help : "The photo with its attacked patch", 448);
  const map = picture("The last attention on the way to the prediction", 448);
  const zoom = html("canvas.picture", { role: "img", "aria-label": "The patch, enlarged" });
  Object.assign(zoom, { width: 448, height: 448 });
  const [mapKey, verdict, scores, curves] = [html("div"), html("h3"), html("div"), html("div")];
  const attention = html("figure", html("h3", "The last attention"), map.node, mapKey);
  const sentence = html("p.sentence");
  const stepper = slider("Step", (index) => {
    wanted = index === hijack.frames.length - 1 ? Infinity : hijack.frames[index].step;
    paint();
  });
  const save = button("Download the attacked PNG", () =>
    download("hijacked.png", `data:image/png;base64,${hijack.png}`),
  );

  /** @param {number | null} query */
  function attack(query) {
    if (query !== null) choose(host.model, { query });
  }

  function paint() {
    const { frames, grid, query } = hijack;
    const index = frames.findLastIndex(({ step }) => step <= wanted);
    const frame = frames[index];
    const { width, height } = photo.show(wholeOf(hijack.photo), {
      grid,
      marked: query,
      pointed: cursor,
    });
    paintPatch(photo.node, frame.patch, rectangleOf(query, [0, 0, width, height], grid));
    paintPatch(zoom, frame.patch, [0, 0, zoom.width, zoom.height]);
    attention.hidden = !frame.attention;
    if (frame.attention) {
      const scale = { ...scaleOf(frame.attention), low: 0 };
      map.show(wholeOf(hijack.photo), { map: frame.attention, scale, blocky: true, marked: query });
      put(mapKey, legend(scale, percent));
    }
    put(verdict, `It says: ${worded(frame.answer)}`).classList.toggle("bad", frame.fooled);
    put(scores, bars(frame.top.slice(0, 3)));
    progress.drawn.mark(frame.step);
    stepper.show(index, frames.length - 1, String(frame.step));
    say(sentence, describe(hijack, index));
  }

  /** @param {number | null} cell */
  function pointAt(cell) {
    if (cell === cursor) return;
    cursor = cell;
    paint();
  }

  /** @param {Hijack} message */
  function draw(message) {
    if (message.query !== hijack?.query || message.photo !== hijack.photo) wanted = Infinity;
    hijack = message;
    progress = progressChart(hijack);
    put(curves, progress.drawn, progress.key);
    save.hidden = !hijack.png;
    paint();
  }

  if (live) {
    photo.node.classList.add("clickable");
    photo.node.addEventListener("click", (event) => attack(photo.cellAt(event)));
    photo.node.addEventListener("pointermove", (event) => pointAt(photo.cellAt(event)));
    photo.node.addEventListener("pointerleave", () => pointAt(null));
    photo.onKeys(() => cursor ?? hijack.query, pointAt, attack);
  }

  const start = button("Hijack a patch", () => attack(ANY_PATCH));
  const invitation = "Only one patch of the photo may change. Can that flip the prediction?";
  const body = [
    html(
      ".panels",
      html("figure", html("h3", live ? "Click any patch" : "The photo"), photo.node),
      html("figure", html("h3", "The patch"), zoom),
      attention,
      html("div", verdict, scores, curves),
    ),
    html(".stepping", stepper.node, save),
    sentence,
  ];
  return mount(host, {
    name: "hijack",
    title: "Hijack one patch",
    empty: live && html(".tools", start, html("span.note", invitation)),
    body,
    draw,
  });
}

export default { render };
