// Two classifiers on one photo.

const [sentence, sides] = [el("p.sentence"), el(".split.even")];

function facts({ parameters, size, classes, base, scores }) {
  const rows = {
    Parameters: `${(parameters / 1e6).toFixed(1)}M`,
    Input: `${size[1]} × ${size[0]} px`,
    Classes: classes.toLocaleString("en"),
    "Fine-tuned from": base,
    "Test accuracy":
      scores && `${percent(scores.accuracy)} (${percent(scores.low)} to ${percent(scores.high)})`,
    "Macro-F1": scores?.macro_f1.toFixed(3),
    "Test loss": scores?.loss.toFixed(3),
  };
  const known = Object.entries(rows).filter(([, value]) => value);
  return el("dl.facts", known.map(([name, value]) => el("", el("dt", name), el("dd", value))));
}

function curves(history) {
  if (!history.length) return el("p.note", "Only a vitdemo checkpoint carries scores and training curves.");
  const every = Math.ceil(history.length / 6);
  const xTicks = history.map(({ epoch }) => [epoch, epoch % every ? "" : epoch]);
  const [train, val] = [{ colour: "var(--soft)", dashes: "4 3" }, { colour: seriesColour(0) }];
  const line = (name, style) => ({
    ...style,
    dots: history.length === 1,
    points: history.map((row) => [row.epoch, row[name]]),
  });
  const top = Math.ceil(Math.max(...history.flatMap((row) => [row.train_loss, row.val_loss])));
  const panel = (name, lines, yTicks) =>
    chart({ label: `${name} by epoch`, xTitle: `${name} by epoch`, lines, xTicks, yTicks, width: 280 });
  return [
    el(
      ".halves",
      panel("accuracy", [line("val_accuracy", val)], SHARE_TICKS),
      panel("loss", [line("train_loss", train), line("val_loss", val)], [0, top / 2, top].map((at) => [at, at])),
    ),
    el(".key", swatch(val), "validation", swatch(train), "training"),
  ];
}

function side(result) {
  if (!result) return el("");
  const map = mapCard(result.framing, result.maps[0], { curves: false });
  const guesses = el("", el("h3", "Prediction"), bars(result.top));
  return el(".stack.side", el("h2", result.model), el(".split.even", map, guesses), facts(result), curves(result.history));
}

mount({
  title: "Two models, one photo",
  body: [sentence, sides],
  draw(results) {
    const said = results.filter((result) => result?.top.length);
    const answer = ({ model, top: [first] }) => `${model} says “${worded(first.label)}” (${percent(first.probability)})`;
    const same = said[0]?.top[0].label === said[1]?.top[0].label;
    put(sentence, said.length === 2 && el("b", same ? "They agree: " : "They differ: "), said.map(answer).join(", and "), ".");
    put(sides, results.map(side));
  },
});
