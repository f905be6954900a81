// Attention rollout by depth, beside what the model would predict if it ended there.

let data;
let layer = null; // null follows the last layer

const photo = picture("Attention rollout over the photo");
const [scale, sentence, lens] = [el(""), el("p.sentence"), el(".stack")];
const depth = slider("Depth", (value) => {
  layer = value;
  paint();
});

function paint() {
  const layers = data.rollout.length;
  const at = Math.min(layer ?? layers, layers - 1);
  const map = data.rollout[at];
  depth.show(at, layers - 1, `${at + 1} of ${layers}`);
  photo.show(data.framing, { map });
  put(scale, legend(scaleOf(map), (share) => `${(100 * share).toPrecision(2)}%`));
  put(
    sentence,
    `After ${count(at + 1, "layer")} of ${data.model}, the brightest tenth of the patches makes up `,
    el("b", wholePercent(topTenth(map))),
    ` of what ${readoutName(data.layout)} has taken from the photo. An even spread would give 10%.`,
  );
  put(lens, data.lens[at].length ? drawLens(at) : el("p.note", "A backbone has no prediction to read out."));
}

function drawLens(at) {
  const [winner] = data.lens.at(-1);
  const rung = ([top], index) =>
    el(
      `li.${top.index === winner.index ? "agrees" : ""}.${index === at ? "marked" : ""}`,
      el("span.note", index + 1),
      worded(top.label),
    );
  return [
    el("", el("h3", `If the model ended after layer ${at + 1}`), bars(data.lens[at])),
    el("", el("h3", "The leading class after each layer (logit lens)"), el("ol.lens", data.lens.map(rung))),
  ];
}

mount({
  title: "Attention rollout",
  body: el(".split", el("figure", photo, scale, sentence), el(".stack", depth, lens)),
  draw(next) {
    if (next.model !== data?.model) layer = null;
    data = next;
    paint();
  },
});
