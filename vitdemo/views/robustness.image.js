// The Attack card's image. It is other work than the curve, so it comes through the close-up's model.

import { panels } from "./closeup.panels.js";
import { html, put } from "./kit/dom.js";
import { choose, hasPython, statusLine } from "./kit/frame.js";
import { onChange } from "./kit/model.js";
import { follow } from "./kit/wire.js";

/** @import { Child, Model } from "./kit/types.js" */
/** @import { Closeup, CloseupChoice, Update } from "./messages.js" */

/** @type {(a: CloseupChoice | null, b: CloseupChoice | null) => boolean} */
const isSame = (a, b) =>
  a && b ? Object.entries(a).every(([key, value]) => Reflect.get(b, key) === value) : a === b;

/**
 * @param {Model} state The card's model.
 * @param {object} card
 * @param {Child} card.tools Its own buttons, to stand with the image's.
 * @param {(closeup: Closeup) => void} card.onDrawn
 * @param {() => void} card.onNewPhoto Called when the page's shared photo is replaced.
 */
export function imagePane(state, { tools, onDrawn, onNewPhoto }) {
  const view = panels(state, tools);
  const [status, notices] = [html("div"), html(".notices")];
  const node = html(".image", { "data-state": "working" }, view.node, status, notices);
  /** @type {CloseupChoice | null} */
  let wanted = null;
  /** @type {string | null} */
  let photo = null;
  /** The card's own notices, which the image must not repeat. @type {string[]} */
  let saidByCard = [];
  let unfollow = () => {};

  /** @type {(message: Closeup | null, update: Update) => void} */
  function show(message, update) {
    const isNewPhoto = hasPython(state) && message && photo !== null && message.photo !== photo;
    photo = message?.photo ?? photo;
    if (isNewPhoto) onNewPhoto();
    // An answer to an earlier question would speak of another model or image.
    if (!wanted || (message && !isSame(message.subject, wanted))) return;
    view.show(message);
    put(
      notices,
      update.notices.map((text) => html("p.note", text)),
      update.status === "error" && html("p.notice.error", { role: "alert" }, update.text),
    );
    leaveOut(saidByCard);
    node.dataset.state = update.status;
    if (message) onDrawn(message);
  }

  function connect() {
    unfollow();
    const source = state.get("closeups");
    if (!source) return;
    const line = statusLine(source);
    put(status, line.node);
    unfollow = follow(source, (/** @type {Closeup | null} */ message, update) => {
      line.show(update);
      show(message, update);
    });
    if (wanted) choose(source, wanted);
  }

  /** @param {CloseupChoice | null} subject Null while there is no image to ask for. */
  function ask(subject) {
    if (isSame(subject, wanted)) return;
    wanted = subject;
    view.show(null);
    put(notices);
    node.dataset.state = "working";
    const source = state.get("closeups");
    if (source && subject) choose(source, subject);
  }

  /** @param {string[]} said */
  function leaveOut(said) {
    saidByCard = said;
    for (const note of notices.querySelectorAll("p")) {
      if (said.includes(note.textContent)) note.remove();
    }
  }

  const unlisten = onChange(state, "closeups", connect);
  connect();
  function cleanup() {
    unlisten();
    unfollow();
  }
  return { node, ask, leaveOut, paint: view.paint, cleanup };
}
