// A zero-shot model's score for each label, and a map for each of the leading ones.

const [guesses, sentence, cards] = [el(""), el("p.sentence"), el(".cards.small")];

mount({
  title: "Your labels, scored",
  body: el(".split.narrow", el("", guesses, sentence), cards),
  draw({ model, framing, top, maps, independent }) {
    // Independent scores can all be tiny, so their bars are drawn against the best one.
    put(guesses, bars(top, { whole: independent ? top[0].probability : 1 }));
    put(
      sentence,
      `${model} ranks `,
      el("b", `“${top[0].label}”`),
      ` first, at ${percent(top[0].probability)}. `,
      independent
        ? "Its scores are independent: each asks whether that prompt is this photo’s own caption, " +
            "so all can be low. The bars are drawn against the best."
        : "Its scores compete: they add up to 100%, so one label wins even when none fits.",
      " The maps are LeGrad’s.",
    );
    put(cards, maps.map((map) => mapCard(framing, map, { curves: false })));
  },
});
