// A walk through the tabs. A step says what to try, and leaves every claim to the view, whose own
// sentence it quotes. The card stands in the page above that view, so it can cover nothing.

import { button } from "../../views/kit/controls.js";
import { html, put } from "../../views/kit/dom.js";
import { hasPython } from "../../views/kit/frame.js";

/** @import { Host } from "../../views/kit/types.js" */

/** The tab, the view, what to try there, and what to try instead where there is no Python. */
const ALL_STEPS = [
  [
    "Patches",
    "anatomy",
    "A ViT reads a photo as a sequence of patches. Point at one to find its place.",
  ],
  [
    "Patches",
    "experiment",
    "Paint over the photo to take patches away. How many can go before the answer changes?",
    null,
  ],
  [
    "Attention",
    "rollout",
    "Rollout follows attention back to the patches. Press Plain, and compare the number.",
  ],
  [
    "Attention",
    "heads",
    "Each head reads in its own way. Click a patch, and try the other heads and layers.",
    "Each head reads in its own way. Try the other heads and layers.",
  ],
  [
    "Attention",
    "inside_head",
    "This is all that a head does. Point at patches, and watch the four steps change.",
  ],
  [
    "Attention",
    "class_maps",
    "Can a map be believed? It is faithful if greying out its patches lowers the probability faster than chance.",
  ],
  [
    "Attention",
    "switches",
    "Which heads does the answer need? Click the strongest to switch them off, and watch it fall.",
    "Which heads does the answer need? Compare the curve of the strongest with that of random ones.",
  ],
  [
    "Features",
    "features",
    "Drag Layer from the first to the last, then click a part of the photo to find it in another.",
    "Drag Layer from the first to the last, and watch the parts of the photo come apart.",
  ],
  [
    "Captions",
    "beams",
    "A captioner keeps several sentences alive. Press Play to watch them compete.",
  ],
  [
    "Captions",
    "dictation",
    "Type any sentence under “Make it say”. The photo changes invisibly until the captioner says it.",
    "The photo was changed invisibly, to make the captioner say a sentence of our choice.",
  ],
  [
    "Zero-shot",
    "zero_shot",
    "These classes are only words. Type one that is in the photo, and one that is not.",
    "These classes are only words. Compare the map of one that is in the photo with the others.",
  ],
  [
    "Attack",
    "robustness",
    "Drag epsilon: 1/255 is the least change that a file can hold. Then choose a defence, or press “Standard against robust”.",
    "Drag epsilon: 1/255 is the least change that a file can hold. Then click an image, or the other model.",
  ],
  [
    "Attack",
    "hijack",
    "Press “Hijack a patch”, then click any other. Can one patch draw the attention and change the answer?",
    "Can one patch draw the attention and change the answer? Drag Step to watch.",
  ],
  [
    "Train",
    "designs",
    "Which parts of a ViT matter? Compare these curves, then train two designs yourself below.",
    "Which parts of a ViT matter? Compare the curves of these designs.",
  ],
];

/** On a phone, the later tabs are in a menu. @param {string} tab */
function openTab(tab) {
  /** @type {NodeListOf<HTMLElement>} */
  const tabs = document.querySelectorAll("[role=tab], .overflow-dropdown button");
  [...tabs].find((each) => each.textContent.trim() === tab)?.click();
}

/** @param {Host} host */
function render({ model, el }) {
  const steps = ALL_STEPS.flatMap(([tab, view, task, instead = task]) => {
    const said = hasPython(model) ? task : instead;
    return tab && view && said ? [[tab, view, said]] : [];
  });
  let place = 0;

  const [title, task, quote] = [html("b"), html("span"), html("p.note")];
  const start = button("Take the tour", () => go(0));
  const [back, next] = [button("Back", () => go(place - 1)), button("Next", () => go(place + 1))];
  const card = html(
    "aside.vd.tour",
    { "aria-label": "The tour" },
    html("div", html("p", { "aria-live": "polite" }, title, task), quote),
    html(".tools", back, next, button("Close", end)),
  );
  card.addEventListener("keydown", ({ key }) => key === "Escape" && end());
  // Gradio builds a tab when it is first opened, and the views fill in after that.
  const changes = new MutationObserver(follow);

  function follow() {
    const view = document.querySelector(`.vd[data-view="${steps[place][1]}"]`);
    if (!view?.checkVisibility()) return;
    const said = view.querySelector(".content:not([hidden], .stale) .sentence")?.textContent ?? "";
    if (quote.textContent !== said) quote.textContent = said;
    if (card.nextElementSibling === view) return;
    view.before(card);
    next.focus({ preventScroll: true });
    card.scrollIntoView();
  }

  function end() {
    changes.disconnect();
    card.remove();
    start.focus();
  }

  /** @param {number} to */
  function go(to) {
    if (to === steps.length) return end();
    place = to;
    put(title, `${place + 1} of ${steps.length}. `);
    put(task, steps[place][2]);
    put(next, place + 1 < steps.length ? "Next" : "Finish");
    back.hidden = place === 0;
    changes.observe(document.body, { subtree: true, childList: true, attributes: true });
    openTab(steps[place][0]);
    follow();
  }

  const root = el.appendChild(html(".vd", start));
  return () => {
    end();
    root.remove();
  };
}

export default { render };
