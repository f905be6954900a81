// A clean image, its magnified perturbation and the attacked image, at the slider's epsilon.

import { bars } from "./kit/bars.js";
import { legend, scaleOf } from "./kit/colours.js";
import { button, toggle } from "./kit/controls.js";
import { download, html, penOf, put, rewrite, say } from "./kit/dom.js";
import { epsilonIndex, withUnit } from "./kit/epsilon.js";
import { picture, wholeOf } from "./kit/picture.js";
import { bold, grouped, percent, quoted, worded } from "./kit/text.js";

/** @import { Child, Model, Sentence } from "./kit/types.js" */
/** @import { Closeup, Frame } from "./messages.js" */

const GREY = 127.5;
const SCORES = 3;

/** @type {(closeup: Closeup, index: number) => Sentence} */
export function describe(closeup, index) {
  const { attack, stops, label, targeted, breaks_at, fooled } = closeup;
  const model = closeup.defence ? `${closeup.model} behind ${closeup.defence}` : closeup.model;
  const frame = closeup.frames[index];
  const at = (/** @type {number} */ stop) => withUnit(stops.epsilons[stop], stops);
  if (!frame) return [`The scores at ${at(index)} are on their way.`];
  const answer = bold(quoted(frame.answer), fooled[index] ? "bad" : undefined);
  if (breaks_at === 0) {
    const already = targeted ? " already" : `, and not ${quoted(label)}`;
    return [`With no attack, ${model} says `, answer, `${already}. There is nothing to attack.`];
  }
  const says = [`${index ? `At ${at(index)}` : "With no attack"}, ${model} says `, answer, ". "];
  const aim = targeted ? `makes it say ${quoted(label)}` : "fools it";
  if (breaks_at === null) {
    return [...says, `${attack} never ${aim}, up to ${at(fooled.length - 1)}.`];
  }
  const isSmaller = fooled[index] && frame.distance < 0.99 * stops.epsilons[index];
  const shown = isSmaller ? ", and that change is shown" : "";
  return [...says, `${attack} first ${aim} at ${at(breaks_at)}${shown}.`];
}

/** @param {Closeup} closeup */
export function describeFile({ file, stops }) {
  if (!file) return "No 8-bit file of this attack fools the model.";
  const jpeg = file.survives_jpeg ? "survives" : "does not survive";
  const where = `The PNG, at ${withUnit(file.epsilon, stops)},`;
  return `${where} reads back as ${quoted(file.label)}. It ${jpeg} JPEG at quality 90.`;
}

/** @param {HTMLImageElement} image */
function pixelsOf(image) {
  const { naturalWidth: width, naturalHeight: height } = image;
  const pen = penOf(html("canvas", { width, height }));
  pen.drawImage(image, 0, 0);
  return pen.getImageData(0, 0, width, height);
}

/**
 * Fills `levels` with `base` plus `gain` times the change, whose grey is zero.
 * @param {Uint8ClampedArray} levels
 * @param {ArrayLike<number> | null} base
 * @param {ArrayLike<number>} change
 * @param {number} gain
 */
export function addChange(levels, base, change, gain) {
  for (let at = 0; at < levels.length; at++) {
    levels[at] = at % 4 === 3 ? 255 : (base ? base[at] : GREY) + gain * (change[at] - GREY);
  }
}

/** @param {string} title */
function panel(title) {
  const [heading, holder] = [html("h3", title), html(".holder")];
  const canvas = html("canvas.pixels", { role: "img", "aria-label": title });
  const attention = picture(`${title}, with attention`, 448);

  /** @type {(text: string, pixels: ImageData) => void} */
  function showPixels(text, pixels) {
    const { width, height } = pixels;
    if (canvas.width !== width || canvas.height !== height) {
      Object.assign(canvas, { width, height });
    }
    penOf(canvas).putImageData(pixels, 0, 0);
    canvas.classList.toggle("coarse", width < 100);
    rewrite(heading, text);
    if (holder.firstChild !== canvas) put(holder, canvas);
  }

  /** @type {(view: HTMLImageElement, map: Float32Array[]) => void} */
  function showMap(view, map) {
    put(holder, attention.show(wholeOf(view), { map }), legend(scaleOf(map), percent));
  }

  function clear() {
    put(heading, title);
    put(holder);
  }

  return { node: html("figure", heading, holder), showPixels, showMap, clear };
}

/**
 * @param {Model} model It holds the epsilon.
 * @param {Child} [moreTools]
 */
export function panels(model, moreTools) {
  /** @type {Closeup | null} */
  let closeup = null;
  /** @type {{ clean: ImageData, changes: ImageData[], draft: ImageData }} */
  let pixels;
  /** Many stops share a picture, and this says which one is on the screen. */
  let painted = "";

  const [before, change, after] = ["Clean", "Change", "Attacked"].map(panel);
  const attention = toggle("Attention", () => paint(true));
  const saveButton = button("Download PNG", save, { hidden: "" });
  const [scores, sentence, fileNote] = [html(".scores"), html("p.sentence"), html("p.note")];
  const [plus, equals] = ["+", "="].map((sign) => html("span.sign", sign));
  const images = html(".panels", before.node, plus, change.node, equals, after.node);
  const tools = html(".tools", moreTools, attention.node, saveButton);
  const node = html(".closeup", images, scores, sentence, tools, fileNote);

  /** @type {(shown: Closeup, frame: Frame, kept: number) => void} */
  function paintPictures({ frames: [first], breaks_at, perturbations, view }, frame, kept) {
    const { clean, changes, draft } = pixels;
    const reach = breaks_at === 0 ? 0 : frame.scale * perturbations[kept].peak;
    const gain = Math.max(1, Math.round(0.5 / reach));
    before.showPixels(`Clean: ${worded((first ?? frame).answer)}`, clean);
    addChange(draft.data, null, changes[kept].data, reach && 2 * reach * gain);
    change.showPixels(reach ? `Change × ${grouped(gain)}` : "No change", draft);
    addChange(draft.data, clean.data, changes[kept].data, 2 * reach);
    after.showPixels(`Attacked: ${worded(frame.answer)}`, draft);
    if (attention.input.checked && first?.attention && frame.attention) {
      before.showMap(view, first.attention);
      after.showMap(view, frame.attention);
    }
    rewrite(scores, html("span.note", "Scores now"), bars(frame.top.slice(0, SCORES)));
  }

  function save() {
    if (!closeup?.file) return;
    download("attacked.png", `data:image/png;base64,${closeup.file.png}`);
    put(fileNote, describeFile(closeup));
  }

  function paint(anew = false) {
    if (!closeup) return;
    const index = epsilonIndex(model, closeup.stops);
    const frame = closeup.frames[index];
    const shown = frame ?? closeup.frames[0];
    for (const each of [images, scores]) each.classList.toggle("stale", !frame);
    after.node.classList.toggle("fooled", Boolean(frame && closeup.fooled[index]));
    const kept = frame ? Math.min(index, pixels.changes.length - 1) : 0;
    const now = `${kept} ${shown?.scale}`;
    if (shown && (anew || now !== painted)) paintPictures(closeup, shown, kept);
    painted = now;
    say(sentence, describe(closeup, index));
  }

  /** @param {Closeup | null} message Null leaves the panels empty, at their size. */
  function show(message) {
    closeup = message;
    saveButton.hidden = !message?.file;
    attention.node.hidden = !message?.frames[0]?.attention;
    const hasNoFile = message?.file_sought && Boolean(message.breaks_at) && !message.file;
    put(fileNote, hasNoFile && describeFile(message));
    if (!message) {
      for (const each of [before, change, after]) each.clear();
      after.node.classList.remove("fooled");
      delete images.dataset.subject;
      put(scores);
      put(sentence);
      return;
    }
    const [clean, draft] = [pixelsOf(message.clean), pixelsOf(message.clean)];
    pixels = { clean, draft, changes: message.perturbations.map(({ image }) => pixelsOf(image)) };
    const image = message.subject.tile ?? "photo";
    images.dataset.subject = [message.model, message.attack, image].join(", ");
    paint(true);
  }

  show(null);
  return { node, show, paint: () => paint() };
}
