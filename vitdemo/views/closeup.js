// One image under a real PGD run at each epsilon.

import { bars } from "./kit/bars.js";
import { legend, scaleOf } from "./kit/colours.js";
import { button } from "./kit/controls.js";
import { download, html, put, say } from "./kit/dom.js";
import { epsilonIndex, epsilonSlider, inLevels } from "./kit/epsilon.js";
import { choose, hasPython, mount } from "./kit/frame.js";
import { onChange } from "./kit/model.js";
import { picture, wholeOf } from "./kit/picture.js";
import { bold, percent, quoted } from "./kit/text.js";

/** @import { Grid, Host, Sentence } from "./kit/types.js" */
/** @import { Closeup, CloseupChoice, Download } from "./messages.js" */

/** @type {(closeup: Closeup, index: number) => Sentence} */
export function describe({ model, frames, epsilons, goal, goal_label, targeted }, index) {
  const [frame, epsilon] = [frames[index], epsilons[index]];
  if (!frame) return [`The run at ${inLevels(epsilon)} has not finished.`];
  const [answer] = frame.top;
  const success = (answer.index === goal) === targeted;
  const aim = `${targeted ? "becoming" : "leaving"} ${quoted(goal_label)}`;
  return [
    `${epsilon ? `At ${inLevels(epsilon)}` : "With no attack"}, ${model} says `,
    bold(quoted(answer.label), success ? "bad" : undefined),
    epsilon > 0 && `, so the attack ${success ? "succeeds" : "fails"} at ${aim}`,
    epsilon > 0 && `. No pixel moved more than ${inLevels(frame.distance)}`,
    `, at ${frame.attacked.naturalWidth} × ${frame.attacked.naturalHeight} px.`,
    epsilon > 0 &&
      epsilon < 1 &&
      " A file cannot hold a change of under 1/255: saving would round it away.",
  ];
}

/** @param {Download} file */
export const describeFile = ({ epsilon, label, survives_jpeg }) =>
  `Attacked at ${epsilon}/255 on the 8-bit grid. Read back from the file, it is ${quoted(label)}. ` +
  `The attack ${survives_jpeg ? "survives" : "does not survive"} JPEG at quality 90.`;

/** @param {Closeup} closeup */
function fileTools({ file, file_sought }) {
  if (!file) {
    return file_sought && html("span.note", "No 8-bit image within 16/255 fooled the model.");
  }
  const save = () => download("attacked.png", `data:image/png;base64,${file.png}`);
  return [button("Download the attacked PNG", save), html("span.note", describeFile(file))];
}

/** @type {(title: string, image: HTMLImageElement, map?: Grid | null) => HTMLElement} */
function panel(title, image, map) {
  const drawn = picture(title, 448).show(wholeOf(image), { map });
  return html("figure", html("h3", title), drawn, map && legend(scaleOf(map), percent));
}

/**
 * The clean image stands in while the run at this epsilon has not finished.
 * @param {Closeup} closeup
 * @param {number} index
 */
function panelsOf({ frames, epsilons }, index) {
  const [clean] = frames;
  if (!clean) return null;
  const frame = frames[index] ?? clean;
  const gain = frame === clean ? "" : `, × ${Math.round(127.5 / epsilons[index])}`;
  return [
    panel("Attacked", frame.attacked),
    panel(`The change${gain}`, frame.perturbation),
    frame.attention && panel("Attention before", clean.view, clean.attention),
    frame.attention && panel("Attention after", frame.view, frame.attention),
    html("div", html("h3", "Scores"), bars(frame.top)),
  ];
}

/** @param {Host<CloseupChoice>} host */
function render(host) {
  const { model, el } = host;
  /** @type {Closeup} */
  let closeup;

  const live = hasPython(model);
  const epsilon = epsilonSlider(model);
  const [panels, sentence, tools] = [html(".panels"), html("p.sentence"), html(".tools")];
  const photoButton = () => button("Attack the shared photo", () => request(null));

  /** @param {string | null} image A tile's name, or null for the shared photo. */
  function request(image) {
    const followed = model.get("followed_model");
    if (!live || !followed) return;
    choose(model, { model: followed, image, epsilon_index: model.get("epsilon_index") ?? 0 });
    el.scrollIntoView({ behavior: "smooth", block: "center" });
  }

  function paint() {
    if (!closeup) return;
    const index = epsilonIndex(model, closeup.epsilons);
    epsilon.show(closeup.epsilons);
    panels.classList.toggle("stale", !closeup.frames[index]);
    put(panels, panelsOf(closeup, index));
    say(sentence, describe(closeup, index));
  }

  /** @param {Closeup} message */
  function draw(message) {
    closeup = message;
    put(tools, live && photoButton(), fileTools(closeup));
    paint();
  }

  const hint = html("span.note", "Or click an image in the gallery.");
  return mount(host, {
    name: "closeup",
    title: "One image, up close",
    strict: true,
    empty: live && html(".tools", photoButton(), hint),
    body: [epsilon.node, panels, sentence, tools],
    draw,
    cleanups: [
      onChange(model, "epsilon_index", paint),
      onChange(model, "closeup_tile", () => request(model.get("closeup_tile")?.name ?? null)),
    ],
  });
}

export default { render };
