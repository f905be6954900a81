// A walk through four tabs. The card stays in sight while the visitor tries each step.

const STEPS = [
  ["Patches", "anatomy", "A ViT reads a photo as a sequence of patches. Point at one to find its place in the sequence."],
  ["Patches", "experiment", "Paint over the photo to take patches away. How many can go before the answer changes? Then shuffle them."],
  ["Attention", "rollout", "Each layer mixes the patches. Drag Depth to watch the map close in, and the prediction form beside it."],
  ["Attention", "reasons", "Can a map be believed? Grey out what it points at: if the map is faithful, the probability falls faster than at random."],
  ["Captions", "beams", "A captioner keeps several sentences alive at once. Press Play to watch them compete, then point at a word to see where it looked."],
  ["Attack", "sweep", "Drag epsilon to the right. A change of 1/255, the least that a file can hold, is enough to break many of the images."],
  ["Attack", "sweep", "Press “Standard against robust”. A model that was trained on attacks gives up some accuracy, and holds far longer. Click an image to look closely."],
];
let place = 0;

const [title, text] = [el("b"), el("p")];
const [back, next] = [button("Back", () => go(place - 1)), button("Next", () => go(place + 1))];
const card = el(
  "aside",
  { hidden: "", "aria-label": "The tour", onkeydown: ({ key }) => key === "Escape" && end() },
  el("", { "aria-live": "polite" }, title, text),
  el(".tools", back, next, button("Close", end)),
);
const start = button("Take the tour", () => go(0));

function end() {
  card.hidden = true;
  start.focus();
}

function go(to) {
  if (to === STEPS.length) return end();
  const [tab, view, words] = STEPS[(place = to)];
  [title.textContent, text.textContent] = [`${place + 1} of ${STEPS.length} · ${tab}`, words];
  [card.hidden, back.hidden] = [false, place === 0];
  next.textContent = place + 1 < STEPS.length ? "Next" : "Finish";
  next.focus();
  // On a phone, the later tabs are in a menu.
  const tabs = [...document.querySelectorAll("[role=tab], .overflow-dropdown button")];
  tabs.find((each) => each.textContent.trim() === tab).click();
  setTimeout(() => document.getElementById(view)?.scrollIntoView({ block: "nearest" }), 200);
}

put(element.querySelector(".vd"), start, card);
