// The robustness curves, the readout and the gallery, all moved by one slider.

const DASHES = { PGD: null, FGSM: "7 4", Noise: "2 4" };
let data;
let chosen = null; // the name of the curve that the user chose to follow

const epsilon = epsilonSlider(() => data && paint());
const [readout, sentence, plot, keys] = [el(".readout"), el("p.sentence"), el(""), el(".tools")];
const [gallery, footnote, checks] = [el(".gallery"), el("p.note"), el("ul.checks")];

const nameOf = ({ model, attack }) => `${model}, ${attack}`;

/** The user's choice, or else the last model under the first attack. */
function followed() {
  const { series } = data;
  return (
    series.find((each) => nameOf(each) === chosen) ??
    series.findLast((each) => each.attack === series[0].attack)
  );
}

function styleOf({ model, attack }) {
  const models = [...new Set(data.series.map((each) => each.model))];
  return { colour: seriesColour(models.indexOf(model)), dashes: DASHES[attack] };
}

function lookClosely(image) {
  const detail = { model: followed().choice, image };
  document.dispatchEvent(new CustomEvent("vitdemo-closeup", { detail }));
}

function paint() {
  const [series, rung] = [followed(), currentRung()];
  const { right, unsettled, low, high, accuracy } = series.curve[rung];
  epsilon.show(data.epsilons);
  const share = unsettled
    ? `${Math.round((100 * right) / series.count)} to ${wholePercent(accuracy)}`
    : wholePercent(accuracy);
  put(readout, el("strong", { style: `color: ${styleOf(series).colour}` }, share), el("span.note", nameOf(series)));
  const where = rung ? `At ${inLevels(data.epsilons[rung])}` : "With no attack";
  const tally = `${where}, ${right} of ${count(series.count, "image")} ${right === 1 ? "is" : "are"}${rung ? " still" : ""} right`;
  const interval = `${Math.round(100 * low)} to ${wholePercent(high)}`;
  put(sentence, unsettled ? `${tally}, and ${unsettled} not yet settled.` : `${tally} (${share}, ${interval}).`);
  put(plot, drawChart(series, rung));
  series.images.forEach(({ label, seen }, index) => {
    const tile = gallery.children[index];
    const state = seen[rung] === null ? "unsettled" : seen[rung] === true ? "right" : "broken";
    const text = { unsettled: `${label}?`, right: label, broken: `✗ ${seen[rung]}` }[state];
    Object.assign(tile, { className: state, title: `${label}: ${state}. Click to look closely.` });
    tile.lastChild.textContent = worded(text);
  });
}

function drawChart(series, rung) {
  const line = (each) => ({
    ...styleOf(each),
    points: each.curve.map((point, at) => [at, point.accuracy]),
    band: each === series && each.curve.map((point, at) => [at, point.low, point.high]),
    dots: true,
    faint: each !== series,
  });
  const width = Math.max(300, plot.clientWidth);
  const tick = (value, at) => [at, width < 460 && at % 2 ? "" : epsilonText(value)];
  return chart({
    label: "Accuracy against epsilon",
    lines: data.series.map(line),
    xTicks: data.epsilons.map(tick),
    yTicks: [0, 0.25, 0.5, 0.75, 1].map((share) => [share, wholePercent(share)]),
    xTitle: "epsilon, in 255ths; the band is a 95% interval",
    marker: rung,
    width,
    height: clamp(0.5 * width, 230, 340),
  });
}

function draw(next, { cached } = next) {
  data = Object.assign(next, { cached });
  const series = followed();
  // Results stream in, so buttons are reused: a new one would lose the focus, or a click.
  const listed = (node, items) => {
    const key = JSON.stringify(items);
    return node.dataset.key !== key && (node.dataset.key = key);
  };
  if (listed(keys, data.series.map(nameOf))) {
    const choice = (each) =>
      button([swatch(styleOf(each)), nameOf(each)], () => {
        chosen = nameOf(each);
        draw(data);
      });
    put(keys, data.series.map(choice));
  }
  data.series.forEach((each, at) => keys.children[at].setAttribute("aria-pressed", each === series));
  if (listed(gallery, data.gallery.map(({ name, image }) => [name, image.src]))) {
    const tile = ({ name, image }) => el("button", { onclick: () => lookClosely(name) }, image.cloneNode(), el("span"));
    put(gallery, data.gallery.map(tile));
  }
  const cost = `${count(series.gradients, "gradient")} in ${series.seconds.toFixed(1)} s${cached || series.cached ? " (cached)" : ""}`;
  footnote.textContent = `Attacked at ${series.resolution}. ${cost}. ${data.caveat}`;
  put(checks, series.checks.map(({ passed, text }) => el("li", el(passed ? "b.good" : "b.bad", passed ? "✓" : "!"), text)));
  paint();
}

document.addEventListener("vitdemo-closeup-photo", () => data && lookClosely(null));
new ResizeObserver(() => data && plot.clientWidth && paint()).observe(element);

mount({
  title: "Accuracy under attack",
  strict: true,
  body: [
    epsilon,
    el(".split.even", el("", el(".lead", readout, sentence), plot, keys), gallery),
    checks,
    footnote,
  ],
  draw,
});
