// Methods side by side, each with its test against a random map.

const [lead, cards] = [el("p.sentence"), el(".cards")];

mount({
  title: "Why this class?",
  body: [lead, cards],
  draw({ model, framing, label, maps }) {
    put(
      lead,
      label === null
        ? `${model} has no classifier, so its maps cannot be tested.`
        : [
            `The evidence that ${model} finds for `,
            el("b", `“${worded(label)}”`),
            ". Each map is tested by greying out, or restoring, its brightest patches first.",
          ],
    );
    put(cards, maps.map((map) => mapCard(framing, map)));
  },
});
