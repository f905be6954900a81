// One image of a sweep: clean, its magnified change, and attacked, at each epsilon.

import { bars } from "./kit/bars.js";
import { legend, scaleOf } from "./kit/colours.js";
import { button, toggle } from "./kit/controls.js";
import { download, html, penOf, put, rewrite, say } from "./kit/dom.js";
import { epsilonIndex, epsilonSlider, withUnit } from "./kit/epsilon.js";
import { choose, hasCloseups, mount } from "./kit/frame.js";
import { onChange } from "./kit/model.js";
import { picture, wholeOf } from "./kit/picture.js";
import { bold, grouped, percent, quoted, worded } from "./kit/text.js";

/** @import { Host, Sentence } from "./kit/types.js" */
/** @import { Closeup, CloseupChoice, Frame } from "./messages.js" */

const GREY = 127.5;

/** @type {(closeup: Closeup, index: number) => Sentence} */
export function describe(closeup, index) {
  const { model, attack, stops, label, targeted, breaks_at, fooled } = closeup;
  const frame = closeup.frames[index];
  const at = (/** @type {number} */ stop) => withUnit(stops.epsilons[stop], stops);
  if (!frame) return [`The scores at ${at(index)} are on their way.`];
  const answer = bold(quoted(frame.answer), fooled[index] ? "bad" : undefined);
  if (breaks_at === 0) {
    const already = targeted ? " already" : `, and not ${quoted(label)}`;
    return [`With no attack, ${model} says `, answer, `${already}. There is nothing to attack.`];
  }
  const where = index ? `Under ${attack} at ${at(index)}` : "With no attack";
  const aim = targeted ? `reaches ${quoted(label)}` : `breaks ${quoted(label)}`;
  const fate =
    breaks_at === null
      ? `${attack} never ${aim}, up to ${at(fooled.length - 1)}.`
      : `${attack} first ${aim} at ${at(breaks_at)}`;
  const spare = frame.distance < 0.99 * stops.epsilons[index] && fooled[index];
  const end = breaks_at !== null && (spare ? ", and that change is the one shown." : ".");
  return [`${where}, ${model} says `, answer, `. ${fate}`, end];
}

/** @param {Closeup} closeup */
export function describeFile({ file, stops }) {
  if (!file) return "No 8-bit file of this attack fools the model.";
  return (
    `Fitted to 8 bits at ${withUnit(file.epsilon, stops)}, it reads back as ${quoted(file.label)}, ` +
    `and ${file.survives_jpeg ? "survives" : "does not survive"} JPEG at quality 90.`
  );
}

/** @param {Closeup} closeup */
function fileTools(closeup) {
  const { file, file_sought, breaks_at } = closeup;
  const save = () => download("attacked.png", `data:image/png;base64,${file?.png}`);
  const note = file_sought && Boolean(breaks_at) && html("span.note", describeFile(closeup));
  return [file && button("Download the attacked PNG", save), note];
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
  const [heading, holder] = [html("h3"), html("div")];
  const canvas = html("canvas.pixels", { role: "img", "aria-label": title });
  const attention = picture(`${title}, with attention`, 448);

  /** @type {(text: string, pixels: ImageData) => void} */
  function showPixels(text, pixels) {
    const { width, height } = pixels;
    if (canvas.width !== width || canvas.height !== height)
      Object.assign(canvas, { width, height });
    penOf(canvas).putImageData(pixels, 0, 0);
    canvas.classList.toggle("coarse", width < 100);
    rewrite(heading, text);
    if (holder.firstChild !== canvas) put(holder, canvas);
  }

  /** @type {(view: HTMLImageElement, map: Float32Array[]) => void} */
  function showMap(view, map) {
    put(holder, attention.show(wholeOf(view), { map }), legend(scaleOf(map), percent));
  }

  return { node: html("figure", heading, holder), showPixels, showMap };
}

/** @param {Host<CloseupChoice>} host */
function render(host) {
  const { model, el } = host;
  /** @type {Closeup} */
  let closeup;
  /** @type {{ clean: ImageData, change: ImageData, draft: ImageData }} */
  let pixels;
  /** @type {Frame | null} */
  let painted = null;
  let sent = "";

  const live = hasCloseups(model);
  const [epsilon, attention] = [epsilonSlider(model), toggle("Attention", () => paint(true))];
  const [before, change, after] = ["Clean", "The change", "Attacked"].map(panel);
  const [scores, sentence, tools] = [html("div"), html("p.sentence"), html(".tools")];
  const panels = html(
    ".panels",
    before.node,
    change.node,
    after.node,
    html(".aside", scores, tools),
  );
  const photoButton = () => button("Back to the photo", () => model.set("closeup_tile", null));

  function request() {
    const [followed, tile = null] = [model.get("followed"), model.get("closeup_tile")];
    if (!live || !followed) return;
    const { search, chosen } = followed;
    const forPhoto = chosen ? { ...search, key: null } : null;
    const choice = { search: tile ? search : forPhoto, tile, photo: closeup?.photo ?? null };
    const about = JSON.stringify([choice.search, tile]);
    if (about !== (sent || "[null,null]")) choose(model, choice);
    sent = about;
  }

  /** @type {(frame: Frame, anew: boolean) => void} */
  function paintPictures(frame, anew) {
    const [{ clean, draft }, [first]] = [pixels, closeup.frames];
    const reach = closeup.breaks_at === 0 ? 0 : frame.scale * closeup.peak;
    const gain = Math.max(1, Math.round(0.5 / reach));
    const named = (/** @type {Frame} */ { answer }) => worded(answer);
    const title = reach ? `The change, × ${grouped(gain)}` : "No change";
    if (anew) before.showPixels(`Clean: ${named(first ?? frame)}`, clean);
    addChange(draft.data, null, pixels.change.data, reach && 2 * reach * gain);
    change.showPixels(title, draft);
    addChange(draft.data, clean.data, pixels.change.data, 2 * reach);
    after.showPixels(`Attacked: ${named(frame)}`, draft);
    if (attention.input.checked && first?.attention && frame.attention) {
      before.showMap(closeup.view, first.attention);
      after.showMap(closeup.view, frame.attention);
    }
    rewrite(scores, html("h3", "Scores, among its labels"), bars(frame.top.slice(0, 4)));
  }

  function paint(anew = false) {
    if (!closeup) return;
    const index = epsilonIndex(model, closeup.stops);
    const frame = closeup.frames[index];
    epsilon.show(closeup.stops);
    panels.classList.toggle("stale", !frame);
    after.node.classList.toggle(
      "fooled",
      Boolean(frame && closeup.breaks_at && closeup.fooled[index]),
    );
    const shown = frame ?? closeup.frames[0];
    if (shown && (anew || shown.scale !== painted?.scale)) paintPictures(shown, anew || !painted);
    painted = shown;
    say(sentence, describe(closeup, index));
  }

  /** @param {Closeup} message */
  function draw(message) {
    const isNewPhoto = closeup && message.photo !== closeup.photo && message.tile === null;
    closeup = message;
    const [clean, draft] = [pixelsOf(message.clean), pixelsOf(message.clean)];
    pixels = { clean, draft, change: pixelsOf(message.change) };
    panels.dataset.subject = [message.model, message.attack, message.tile ?? "photo"].join(", ");
    attention.node.hidden = !message.frames[0]?.attention;
    put(tools, attention.node, live && message.tile !== null && photoButton(), fileTools(closeup));
    if (isNewPhoto) model.set("closeup_tile", message.tile);
    paint(true);
  }

  function open() {
    request();
    if (model.get("closeup_tile")) el.scrollIntoView({ behavior: "smooth", block: "nearest" });
  }

  const hint = html("span.note", "This image opens here when its curve is complete.");
  return mount(host, {
    name: "closeup",
    title: "One image, up close",
    strict: true,
    empty: live && html(".tools", photoButton(), hint),
    // In the app, the slider of the curves lies just below.
    body: [!live && epsilon.node, panels, sentence],
    draw,
    cleanups: [
      onChange(model, "epsilon", () => paint()),
      onChange(model, "followed", request),
      onChange(model, "closeup_tile", open),
    ],
  });
}

export default { render };
