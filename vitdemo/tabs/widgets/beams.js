// The beam search as a tree: a column for each step, with its likeliest candidate at the top.

const [COLUMN, ROW, NODE_WIDTH, NODE_HEIGHT] = [96, 48, 70, 38];
const FATES = {
  kept: "kept",
  pruned: "pruned",
  finished: "finished",
  cut: "cut at the length limit",
};
let data;
let chosen = 0;

const [photo, list, sentence, tree] = [el(".photo"), el("ol.captions"), el("p.sentence"), el(".scroll")];
const detail = el("p.note.reserved");
fill(tree, { tabindex: 0, role: "group", "aria-label": "The search tree" }, []);

/** The places, step by step, of the nodes that lead to this one. */
function pathTo(step, place) {
  const places = [];
  for (let at = step; at >= 0; at--) {
    places[at] = place;
    place = data.steps[at][place].parent;
  }
  return places;
}

function tell(step, place) {
  const node = data.steps[step][place];
  const words = pathTo(step, place).map((at, index) => data.steps[index][at].word);
  const rank = `Ranked ${place + 1} of ${data.steps[step].length} at step ${step + 1}`;
  const total = `log-probability ${node.log_probability.toFixed(2)}`;
  detail.textContent = `“${words.join("").trim()}”: ${total}. ${rank}, and ${FATES[node.fate]}.`;
}

function drawTree() {
  const caption = data.captions[chosen];
  const winning = caption ? pathTo(caption.step, caption.place) : [];
  const [edges, nodes] = [[], []];
  data.steps.forEach((candidates, step) =>
    candidates.forEach(({ word, parent, probability, fate }, place) => {
      const [x, y] = [step * COLUMN + 2, place * ROW + 2];
      const kind = `${fate}.${winning[step] === place ? "winning" : ""}`;
      if (parent != null) {
        const [fromX, fromY, toY] = [x - COLUMN + NODE_WIDTH, parent * ROW + 2 + NODE_HEIGHT / 2, y + NODE_HEIGHT / 2];
        const middle = (fromX + x) / 2;
        edges.push(svg(`path.edge.${kind}`, { d: `M${fromX} ${fromY}C${middle} ${fromY} ${middle} ${toY} ${x} ${toY}` }));
      }
      const text = word === "" ? "⟨end⟩" : word.trim() || "␣";
      const squeeze = text.length > 8 ? { textLength: NODE_WIDTH - 6, lengthAdjust: "spacingAndGlyphs" } : {};
      nodes.push(
        svg(
          `g.node.${kind}`,
          { transform: `translate(${x} ${y})`, onpointerenter: () => tell(step, place) },
          svg("rect", { width: NODE_WIDTH, height: NODE_HEIGHT, rx: 7 }),
          svg("text.word", { x: NODE_WIDTH / 2, y: 16, ...squeeze }, text),
          svg("text.chance", { x: NODE_WIDTH / 2, y: 31 }, percent(probability)),
        ),
      );
    }),
  );
  const width = Math.max(1, data.steps.length) * COLUMN;
  const height = Math.max(1, ...data.steps.map((step) => step.length)) * ROW;
  put(tree, svg("svg.tree", { width, height, viewBox: `0 0 ${width} ${height}` }, edges, nodes));
}

function select(index) {
  chosen = index;
  [...list.children].forEach((item, at) => item.firstChild.setAttribute("aria-pressed", at === index));
  drawTree();
}

function describe({ model, steps, captions: [best], width, penalty }) {
  if (!best) return "";
  const pruned = steps.flat().filter((node) => node.fate === "pruned").length;
  return (
    `With ${count(width, "beam")}, ${model} took ${count(steps.length, "step")} and pruned ${pruned} candidates. ` +
    `The winner’s log-probability is ${steps[best.step][best.place].log_probability.toFixed(2)} over ` +
    `${count(best.step + 1, "token")}; divided by length to the power ${penalty}, that is ${best.score.toFixed(3)}.`
  );
}

const sample = (kind, name) => [svg(`svg.swatch`, { viewBox: "0 0 22 12" }, svg(`g.node.${kind}`, svg("rect", { x: 1, y: 1, width: 20, height: 10, rx: 3 }))), name];

mount({
  title: "The search for a caption",
  body: [
    el(".split.narrow", photo, el("", list, sentence)),
    el(
      ".key",
      [sample("winning", "the chosen caption"), sample("kept", "kept"), sample("pruned", "pruned"), sample("finished", "finished")],
      el("span", "Under each token is its probability, given those before it."),
    ),
    tree,
    detail,
  ],
  draw(next) {
    data = next;
    const item = ({ text, score, finished }, index) =>
      el(
        "li",
        el(
          "button",
          { onclick: () => select(index) },
          el("span", text || "(nothing)", !finished && el("i", " (unfinished)")),
          el("span.value", score.toFixed(3)),
        ),
      );
    put(photo, data.photo);
    put(list, data.captions.map(item));
    put(sentence, describe(data));
    detail.textContent = "Point at a token to see what became of it.";
    select(0);
  },
});
