// A walk through four tabs. The card stays in sight while the visitor tries each step.

import { button } from "../../views/kit/controls.js";
import { html, put } from "../../views/kit/dom.js";

/** @import { Host } from "../../views/kit/types.js" */

const MOUNT_MILLISECONDS = 200; // Gradio builds a tab when it is first opened
const STEPS = [
  {
    tab: "Patches",
    view: "anatomy",
    text:
      "A ViT reads a photo as a sequence of patches. Point at one to find its place in the " +
      "sequence.",
  },
  {
    tab: "Patches",
    view: "experiment",
    text:
      "Paint over the photo to take patches away. How many can go before the answer changes? " +
      "Then shuffle them.",
  },
  {
    tab: "Attention",
    view: "rollout",
    text:
      "Each layer mixes the patches. Drag Depth to watch the map close in, and the prediction " +
      "form beside it.",
  },
  {
    tab: "Attention",
    view: "class_maps",
    text:
      "Can a map be believed? Grey out what it points at: if the map is faithful, the " +
      "probability falls faster than at random.",
  },
  {
    tab: "Captions",
    view: "beams",
    text:
      "A captioner keeps several sentences alive at once. Press Play to watch them compete, " +
      "then point at a word to see where it looked.",
  },
  {
    tab: "Attack",
    view: "robustness",
    text:
      "Drag epsilon to the right. A change of 1/255, the least that a file can hold, is enough " +
      "to break many of the images.",
  },
  {
    tab: "Attack",
    view: "robustness",
    text:
      "Press “Standard against robust”. A model that was trained on attacks gives up some " +
      "accuracy, and holds far longer. Click an image to look closely.",
  },
];

/** @param {(typeof STEPS)[number]} step */
function reveal({ tab, view }) {
  // On a phone, the later tabs are in a menu.
  /** @type {NodeListOf<HTMLElement>} */
  const tabs = document.querySelectorAll("[role=tab], .overflow-dropdown button");
  [...tabs].find((each) => each.textContent.trim() === tab)?.click();
  const scroll = () => document.getElementById(view)?.scrollIntoView({ block: "nearest" });
  setTimeout(scroll, MOUNT_MILLISECONDS);
}

/** @param {Host} host */
function render({ el }) {
  let place = 0;

  const [title, text] = [html("b"), html("p")];
  const start = button("Take the tour", () => go(0));
  const [back, next] = [button("Back", () => go(place - 1)), button("Next", () => go(place + 1))];
  const card = html(
    "aside",
    { hidden: "", "aria-label": "The tour" },
    html("div", { "aria-live": "polite" }, title, text),
    html(".tools", back, next, button("Close", end)),
  );
  card.addEventListener("keydown", ({ key }) => key === "Escape" && end());

  function end() {
    card.hidden = true;
    start.focus();
  }

  /** @param {number} to */
  function go(to) {
    if (to === STEPS.length) return end();
    place = to;
    put(title, `${place + 1} of ${STEPS.length} · ${STEPS[place].tab}`);
    put(text, STEPS[place].text);
    put(next, place + 1 < STEPS.length ? "Next" : "Finish");
    [card.hidden, back.hidden] = [false, place === 0];
    next.focus();
    reveal(STEPS[place]);
  }

  const root = el.appendChild(html(".vd", start, card));
  return () => root.remove();
}

export default { render };
