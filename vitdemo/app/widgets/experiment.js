// Painting patches away, shuffling them, and switching their positions off.

let data;
let dropped = new Set();
let cursor = null;
let brush = null; // while the pointer is down: whether it drops patches or brings them back

const photo = picture("Drag to paint patches away. Arrow keys move, and Enter paints.", 448);
const altered = picture("What the model is given", 448);
const [guesses, sentence] = [el(""), el("p.sentence")];
const shuffle = toggle("Shuffle the patches", send);
const positions = toggle("No position embeddings", send);
const restore = button("Restore all patches", () => {
  dropped.clear();
  paint();
  send();
});

function send() {
  const switches = { shuffled: shuffle.input.checked, positions: !positions.input.checked };
  choose({ subject: data.subject, dropped: [...dropped], ...switches });
}

function paint() {
  photo.show(data.framing, { grid: data.grid, lines: true, covered: dropped, marked: cursor });
}

function stroke(cell, drop) {
  if (cell == null) return;
  if (!drop) dropped.delete(cell);
  else if (dropped.size < data.grid[0] * data.grid[1] - 1) dropped.add(cell);
  paint();
}

photo.classList.add("paintable");
photo.addEventListener("pointerdown", (event) => {
  photo.setPointerCapture(event.pointerId);
  brush = !dropped.has(photo.cellAt(event));
  stroke(photo.cellAt(event), brush);
});
photo.addEventListener("pointermove", (event) => brush !== null && stroke(photo.cellAt(event), brush));
photo.addEventListener("lostpointercapture", () => {
  brush = null;
  send();
});
photo.keys(
  () => cursor,
  (cell) => {
    cursor = cell;
    paint();
  },
  (cell) => {
    stroke(cell, !dropped.has(cell));
    send();
  },
);

function describe({ model, before: [first], after, first_after, tokens, ...done }) {
  const changes = [
    done.dropped.length && `${count(done.dropped.length, "patch", "patches")} dropped`,
    done.shuffled && "the patches shuffled",
    !done.positions && "no positions",
  ].filter(Boolean);
  if (!changes.length) return `From all ${tokens} tokens, ${model} says “${worded(first.label)}”.`;
  const leader = after[0].index === first.index ? "It still leads." : `“${worded(after[0].label)}” now leads.`;
  const change = `from ${percent(first.probability)} to ${percent(first_after)}`;
  return `With ${changes.join(" and ")}, ${model} reads ${tokens} tokens, and “${worded(first.label)}” goes ${change}. ${leader}`;
}

mount({
  title: "What does it need?",
  body: [
    el(".tools", shuffle, positions, restore),
    el(
      ".thirds",
      el("figure", el("h3", "Paint patches away"), photo),
      el("figure", el("h3", "What the model gets"), altered),
      el("", el("h3", "Its prediction"), guesses, sentence),
    ),
  ],
  draw(next) {
    if (next.subject !== data?.subject) {
      [dropped, cursor] = [new Set(next.dropped), null];
      [shuffle.input.checked, positions.input.checked] = [next.shuffled, !next.positions];
    }
    data = next;
    paint();
    altered.show(wholeOf(data.altered));
    put(guesses, bars(data.after));
    put(sentence, describe(data));
  },
});
