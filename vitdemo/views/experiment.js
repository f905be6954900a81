// Painting patches away, shuffling them, and switching their positions off.

import { button, toggle } from "./kit/controls.js";
import { html, put } from "./kit/dom.js";
import { choose, hasPython, mount } from "./kit/frame.js";
import { titledBars } from "./kit/guesses.js";
import { picture, pointsAlong, wholeOf } from "./kit/picture.js";
import { count, percent, quoted } from "./kit/text.js";

/** @import { Host } from "./kit/types.js" */
/** @import { Experiment, ExperimentChoice } from "./messages.js" */

/** @param {Experiment} experiment */
export function describe({ model, before: [first], after: [leader], ...experiment }) {
  const { dropped, shuffled, positions, tokens, first_after, unfamiliar } = experiment;
  const changes = [
    dropped.length > 0 && `${count(dropped.length, "patch", "patches")} dropped`,
    shuffled && "the patches shuffled",
    !positions && "no positions",
  ].filter(Boolean);
  if (!changes.length && unfamiliar)
    return `${model} reads all ${tokens} tokens, and can only guess.`;
  if (!changes.length) return `From all ${tokens} tokens, ${model} says ${quoted(first.label)}.`;
  return (
    `With ${changes.join(" and ")}, ${model} reads ${tokens} tokens, and ${quoted(first.label)} ` +
    `goes from ${percent(first.probability)} to ${percent(first_after)}. ` +
    (leader.index === first.index ? "It still leads." : `${quoted(leader.label)} now leads.`)
  );
}

/** @param {Host<ExperimentChoice>} host */
function render(host) {
  /** @type {Experiment} */
  let experiment;
  /** @type {Set<number>} */
  let dropped = new Set();
  /** @type {number | null} */
  let cursor = null;
  /** @type {"drop" | "restore" | null} What the pointer does, while it is down. */
  let brush = null;

  const live = hasPython(host.model);
  const help = "Drag to paint patches away. Arrow keys move, and Enter paints.";
  const photo = picture(live ? help : "The photo with its patch grid", 448);
  const altered = picture("What the model is given", 448);
  const [prediction, sentence] = [html("div"), html("p.sentence")];
  const shuffle = toggle("Shuffle the patches", send);
  const noPositions = toggle("No position embeddings", send);
  const restore = button("Restore all patches", () => {
    dropped.clear();
    paint();
    send();
  });

  function send() {
    choose(host.model, {
      subject: experiment.subject,
      dropped: [...dropped],
      shuffled: shuffle.input.checked,
      positions: !noPositions.input.checked,
    });
  }

  function paint() {
    const { framing, grid } = experiment;
    photo.show(framing, { grid, lines: true, covered: dropped, marked: cursor });
  }

  /** @param {number | null} cell */
  const brushFor = (cell) => (cell !== null && dropped.has(cell) ? "restore" : "drop");

  /** One patch always stays. @type {(cells: (number | null)[], action: typeof brush) => void} */
  function stroke(cells, action) {
    const [rows, columns] = experiment.grid;
    for (const cell of cells.filter((each) => each !== null)) {
      if (action === "restore") dropped.delete(cell);
      else if (dropped.size < rows * columns - 1) dropped.add(cell);
    }
    paint();
  }

  function makePaintable() {
    let last = { clientX: 0, clientY: 0 };
    photo.node.classList.add("paintable");
    photo.node.addEventListener("pointerdown", (event) => {
      photo.node.setPointerCapture(event.pointerId);
      [brush, last] = [brushFor(photo.cellAt(event)), event];
      stroke([photo.cellAt(event)], brush);
    });
    photo.node.addEventListener("pointermove", (event) => {
      if (brush) stroke(pointsAlong(last, event).map(photo.cellAt), brush);
      last = event;
    });
    photo.node.addEventListener("lostpointercapture", () => {
      brush = null;
      send();
    });
    photo.onKeys(
      () => cursor,
      (cell) => {
        cursor = cell;
        paint();
      },
      (cell) => {
        stroke([cell], brushFor(cell));
        send();
      },
    );
  }

  /** @param {Experiment} message */
  function draw(message) {
    // On the same subject, the controls may be ahead of the answer that has just come.
    if (message.subject !== experiment?.subject) {
      [dropped, cursor] = [new Set(message.dropped), null];
      [shuffle.input.checked, noPositions.input.checked] = [message.shuffled, !message.positions];
    }
    experiment = message;
    paint();
    altered.show(wholeOf(experiment.altered));
    put(prediction, titledBars("Its prediction", experiment.after, experiment.unfamiliar));
    put(sentence, describe(experiment));
  }

  if (live) makePaintable();
  const body = [
    live && html(".tools", shuffle.node, noPositions.node, restore),
    html(
      ".thirds",
      html("figure", html("h3", live ? "Paint patches away" : "The photo"), photo.node),
      html("figure", html("h3", "What the model gets"), altered.node),
      html("div", prediction, sentence),
    ),
  ];
  return mount(host, { name: "experiment", title: "What does it need?", body, draw });
}

export default { render };
