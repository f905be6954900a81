// The beam search as a tree: a column for each step, with its likeliest candidate at the top.

const [COLUMN, ROW, NODE_WIDTH, NODE_HEIGHT] = [96, 48, 70, 38];
const STEP_MILLISECONDS = 900;
let data, playing;
let chosen = 0;
let shown = Infinity; // how many steps of the search are drawn

const [photo, looking, alternatives] = [picture("The photo, and where the decoder looked", 448), el(""), el("")];
const [words, list, sentence, tree] = [el(".words"), el("ol.captions"), el("p.sentence"), el(".scroll")];
const detail = el("p.sentence.reserved");
const stepper = slider("Step", (step) => (pause(), showSteps(step)));
const play = button("Play", () => (playing ? pause() : start()));
const spelled = (word) => (word === "" ? "⟨end⟩" : word.trim() || "␣");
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

const quoted = (step, place) =>
  `“${pathTo(step, place).map((at, index) => data.steps[index][at].word).join("").trim()}”`;

/** Why a candidate went on, ended or was dropped. */
function reason(step, place) {
  const [candidates, next] = [data.steps[step], data.steps[step + 1]];
  const { fate, word } = candidates[place];
  if (step < data.forced) return "forced";
  if (fate === "finished") return "finished, so it waits to be compared by its score";
  if (fate === "cut") return "cut at the length limit";
  if (fate === "pruned") {
    const last = candidates.findLast((node) => node.fate === "kept");
    if (word === "" || !last) return `pruned: only the best ${data.width} may end`;
    return `pruned: the last that was kept has ${last.log_probability.toFixed(2)}`;
  }
  const lives = !next || next.some((node) => node.parent === place && node.fate !== "pruned");
  return lives ? "kept" : "kept, but dropped at the next step, where other beams had all the best continuations";
}

function tell(step, place) {
  const rank = `Ranked ${place + 1} of ${data.steps[step].length} at step ${step + 1}`;
  const total = `log-probability ${data.steps[step][place].log_probability.toFixed(2)}`;
  detail.textContent = `${quoted(step, place)}: ${total}. ${rank}, and ${reason(step, place)}.`;
}

function tellStep(step) {
  const [candidates, before] = [data.steps[step], data.steps[step - 1] ?? []];
  const going = candidates.filter((node) => node.fate !== "pruned");
  const ended = going.filter((node) => node.fate !== "kept").length;
  const dropped = range(before.length).filter(
    (place) => before[place].fate === "kept" && !going.some((node) => node.parent === place),
  );
  const cut = going.at(-1).log_probability.toFixed(2);
  put(
    detail,
    `Step ${step + 1}: of ${count(candidates.length, "candidate")}, ${going.length - ended} kept and ${ended} ended. `,
    dropped.map((place) => `${quoted(step - 1, place)} is dropped: none of its continuations reaches a log-probability of ${cut}. `),
  );
}

function showSteps(steps) {
  shown = steps + 1;
  drawTree();
  tellStep(steps);
  tree.scrollLeft = shown * COLUMN - tree.clientWidth + COLUMN;
}

function start() {
  const advance = () => (shown < data.steps.length ? showSteps(shown) : pause());
  if (shown >= data.steps.length) showSteps(0);
  playing = setInterval(advance, STEP_MILLISECONDS);
  play.textContent = "Pause";
}

function pause() {
  playing = clearInterval(playing);
  play.textContent = "Play";
}

/** The alternatives to one token of the chosen caption, and where the decoder looked for it. */
function explainWord(step) {
  const caption = data.captions[chosen];
  const word = caption?.words[step];
  [...words.children].forEach((node, at) => node.setAttribute("aria-pressed", at === step));
  photo.show(wholeOf(data.photo), { map: word?.attention });
  if (!word) return put(alternatives), put(looking);
  const said = data.steps[step][pathTo(caption.step, caption.place)[step]].word;
  const guesses = word.alternatives.map(([text, probability]) => ({ label: spelled(text), probability }));
  const marked = word.alternatives.findIndex(([text]) => text === said);
  put(alternatives, el("h3", `Instead of “${spelled(said)}”`), bars(guesses, { marked }));
  put(
    looking,
    word.attention && legend(scaleOf(word.attention), percent),
    el("p.note", word.attention ? `Attention to the image for “${spelled(said)}”.` : "This decoder has no attention to the image."),
  );
}

function drawTree() {
  const caption = data.captions[chosen];
  const winning = caption ? pathTo(caption.step, caption.place) : [];
  const [edges, nodes] = [[], []];
  const steps = data.steps.slice(0, shown);
  stepper.show(steps.length - 1, data.steps.length - 1, `${steps.length} of ${data.steps.length}`);
  steps.forEach((candidates, step) =>
    candidates.forEach(({ word, parent, probability, fate }, place) => {
      const [x, y] = [step * COLUMN + 2, place * ROW + 2];
      const kind = `${fate}.${winning[step] === place ? "winning" : ""}`;
      if (parent != null) {
        const [fromX, fromY, toY] = [x - COLUMN + NODE_WIDTH, parent * ROW + 2 + NODE_HEIGHT / 2, y + NODE_HEIGHT / 2];
        const middle = (fromX + x) / 2;
        edges.push(svg(`path.edge.${kind}`, { d: `M${fromX} ${fromY}C${middle} ${fromY} ${middle} ${toY} ${x} ${toY}` }));
      }
      const text = spelled(word);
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
  const caption = data.captions[index];
  const path = caption?.words.length ? pathTo(caption.step, caption.place) : [];
  const token = (place, step) => {
    const explain = () => explainWord(step);
    return button(spelled(data.steps[step][place].word), explain, { onpointerenter: explain, onfocus: explain });
  };
  put(words, path.map(token));
  // The least certain token has the most to show.
  const chances = path.map((place, step) => (step < data.forced ? 1 : data.steps[step][place].probability));
  explainWord(chances.indexOf(Math.min(...chances)));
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
    el(".overview", el("figure", photo, looking), el(".stack", list, words, sentence), alternatives),
    el(".stepping", play, stepper),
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
    pause();
    shown = Infinity;
    play.disabled = stepper.control.disabled = !data.steps.length;
    put(list, data.captions.map(item));
    put(sentence, describe(data));
    detail.textContent = "Point at a token to see what became of it, or step through the search.";
    select(0);
  },
});
