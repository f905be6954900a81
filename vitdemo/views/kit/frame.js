// The frame around every view: its title, progress, errors, and export as PNG.

import { button } from "./controls.js";
import { download, html, put } from "./dom.js";
import { snapshot } from "./snapshot.js";
import { follow } from "./wire.js";

/** @import { Update } from "../messages.js" */
/** @import { Child, Cleanup, Host, Model } from "./types.js" */

/**
 * @template Message
 * @typedef {object} Parts
 * @property {string} name That of the view's files.
 * @property {string} title
 * @property {Child} body Built once; `draw` fills it.
 * @property {(message: Message, update: Update) => void} draw
 * @property {boolean} [strict] While a new result is on its way, hide the old one, not dim it.
 * @property {boolean} [keeps] If new work fails or is stopped, the old result stays.
 * @property {HTMLElement | false} [empty] What shows when there is nothing to draw.
 * @property {Cleanup[]} [cleanups]
 */

/** @param {Model} model */
export const hasPython = (model) => model.get("has_python") === true;

/** @param {Model} model */
export const hasCloseups = (model) => hasPython(model) || model.get("has_closeups") === true;

/**
 * Sends a choice to Python, which answers with a new update.
 * @template Choice
 * @param {Model<Choice>} model
 * @param {NoInfer<Choice>} choice
 */
export const choose = (model, choice) => model.send({ event: "choose", choice });

/** @param {Model} model */
export function statusLine(model) {
  const [text, bar] = [html("span"), html("progress")];
  const stop = button("Stop", () => model.send({ event: "stop", choice: null }));
  const again = button("Run again", () => model.send({ event: "rerun", choice: null }));

  /** @param {Pick<Update, "status" | "text" | "done">} update */
  function show({ status, text: words, done }) {
    const working = status === "working";
    text.textContent = status === "error" ? "" : words;
    [bar.hidden, stop.hidden, again.hidden] = [!working, !working, working || status === "done"];
    if (done === null) bar.removeAttribute("value");
    else bar.value = done;
  }

  show({ status: "working", text: "Starting", done: null });
  const node = html(".status", { role: "status" }, text, hasPython(model) && [bar, stop, again]);
  return { node, show };
}

/** @param {Update} update */
const noticesOf = ({ notices, status, text }) => [
  [...new Set(notices)].map((notice) => html("p.notice", notice)),
  status === "error" && html("p.notice.error", { role: "alert" }, text),
];

/**
 * Puts a view into its host's element, and draws each message that arrives.
 * @template Message
 * @param {Host} host
 * @param {Parts<Message>} parts
 * @returns {Cleanup}
 */
export function mount({ model, el }, parts) {
  const { name, title, body, draw, strict, keeps, empty, cleanups = [] } = parts;
  const savePng = async () => download(`vitdemo-${name}.png`, await snapshot(root));
  const save = button("Save PNG", savePng, { "aria-label": `Save “${title}” as PNG`, hidden: "" });
  const status = statusLine(model);
  const [notices, content] = [html(".notices"), html(".content", { hidden: "" }, body)];
  const header = html("header", html("h2", title), status.node, save);
  const root = html(".vd", { "data-view": name, "data-status": "working" });
  if (empty) empty.hidden = true;
  el.append(put(root, header, notices, empty, content));

  /** @type {(message: Message | null, update: Update) => void} */
  function show(message, update) {
    const working = update.status === "working";
    status.show(update);
    if (message || !working) put(notices, noticesOf(update));
    else notices.querySelector(".error")?.remove();
    const isOldResultKept = !message && (working ? !strict : keeps);
    if (!isOldResultKept) content.hidden = !message;
    content.classList.toggle("stale", !message && working);
    save.hidden = content.hidden;
    if (empty) empty.hidden = !content.hidden || working;
    if (message) draw(message, update);
    root.dataset.status = update.status;
  }

  const unfollow = follow(model, show);
  return () => {
    for (const cleanup of [unfollow, ...cleanups]) cleanup();
    root.remove();
  };
}
