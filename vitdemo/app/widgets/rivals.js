// Several captioners on one photo, greedy against beam, and their BLEU against typed references.

const [rows, sentence, key] = [el(".rows"), el("p.sentence"), el(".key")];
const word = (text, longest) => [el(`span.gram-${longest}`, text), " "];

function row({ model, width, text, marked }) {
  const bleu = (n) => el("span", el("span.note", `BLEU-${n} `), marked.scores[`bleu_${n}`].toFixed(2));
  return el(
    ".row",
    el("h3", `${model}, ${width === 1 ? "greedy" : count(width, "beam")}`),
    el("p.said", marked ? marked.words.map((pair) => word(...pair)) : text || "(nothing)"),
    el(".tools", marked && [1, 2, 3, 4].map(bleu)),
  );
}

mount({
  title: "Side by side",
  empty: el(".tools", button("Greedy against beam", () => choose({ open: true })), el("span.note", "Or add captioners, or type references, above.")),
  body: [rows, key, sentence],
  draw(results) {
    const scored = results[0].marked;
    put(rows, results.map(row));
    put(key, scored && ["Found in a reference as part of a run of", [1, 2, 3, 4].map((n) => word(count(n, "word"), n))]);
    put(
      sentence,
      `${count(results.length, "search", "searches")} gave ${count(new Set(results.map(({ text }) => text)).size, "different caption")}. `,
      scored && "BLEU is meant for a whole set: for one caption it is 0 as soon as no run of that length matches, and CIDEr has no meaning.",
    );
  },
});
