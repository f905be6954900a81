// Line charts, and the card that shows a map with its test.

const seriesColour = (index) => `var(--series-${index % 6})`;

/**
 * Each of `lines` has `points` as [x, y], a `colour`, and maybe `dashes`, `dots`, `faint` and a
 * `band` of [x, low, high]. Ticks are [value, text], and their ends are the axes' ends.
 */
function chart({ label, lines, xTicks, yTicks, xTitle, marker, width = 320, height = 170 }) {
  const [left, right, top, bottom] = [42, width - 20, 10, height - 38];
  const scale = (ticks, from, to) => (value) =>
    from + ((value - ticks[0][0]) / (ticks.at(-1)[0] - ticks[0][0] || 1)) * (to - from);
  const [x, y] = [scale(xTicks, left, right), scale(yTicks, bottom, top)];
  const path = (points) => points.map(([a, b]) => `${x(a)},${y(b)}`).join(" ");

  function drawn({ points, colour, dashes, band, dots, faint }) {
    const edge = band && [...band, ...band.map(([at, , high]) => [at, high]).reverse()];
    const radius = (at) => (at === marker ? 6 : 3);
    return svg(
      "g",
      { style: `color: ${colour}`, opacity: faint ? 0.7 : 1 },
      edge && svg("polygon.band", { points: path(edge) }),
      svg("polyline.line", { points: path(points), "stroke-dasharray": dashes }),
      dots && points.map(([a, b]) => svg("circle.dot", { cx: x(a), cy: y(b), r: radius(a) })),
    );
  }

  return svg(
    "svg.chart",
    { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label },
    yTicks.map(([at, text]) => [
      svg("line.rule", { x1: left, x2: right, y1: y(at), y2: y(at) }),
      svg("text", { x: left - 7, y: y(at) + 4, "text-anchor": "end" }, text),
    ]),
    xTicks.map(([at, text]) => svg("text", { x: x(at), y: bottom + 17, "text-anchor": "middle" }, text)),
    svg("text", { x: (left + right) / 2, y: height - 4, "text-anchor": "middle" }, xTitle),
    marker != null && svg("line.marker", { x1: x(marker), x2: x(marker), y1: top, y2: bottom }),
    lines.map(drawn),
  );
}

const SHARE_TICKS = [0, 0.5, 1].map((share) => [share, wholePercent(share)]);

/** The sample of a line, for a legend. */
function swatch({ colour, dashes }) {
  const line = svg("line.line", { x1: 0, x2: 22, y1: 5, y2: 5, "stroke-dasharray": dashes });
  return svg("svg.swatch", { viewBox: "0 0 22 10", style: `color: ${colour}` }, line);
}

/** One sentence on whether a map passed deletion and insertion. */
function verdictOf({ scores: verdict, random_scores: chance }) {
  const [deletion, insertion] = verdict.wins;
  const pair = (name) => `${verdict[name].toFixed(2)} (random ${chance[name].toFixed(2)})`;
  const scores = ` Deletion ${pair("deletion_auc")}, insertion ${pair("insertion_auc")}.`;
  let [mood, words] = ["bad", "No better than random."];
  if (deletion && insertion) [mood, words] = ["good", "Better than random."];
  else if (deletion || insertion) {
    [mood, words] = ["mixed", `Better than random at ${deletion ? "deletion" : "insertion"} only.`];
  } else if (chance.insertion_auc > 0.9) {
    [mood, words] = ["mixed", "Too easy to tell: a few random patches already give this answer."];
  }
  return el("p.sentence", el(`b.${mood}`, words), scores);
}

function faithfulnessCharts({ scores: verdict, random_scores: chance }) {
  const titles = { deletion: "removed (low is good)", insertion: "restored (high is good)" };
  const points = (curve) => curve.map((value, step) => [step / (curve.length - 1), value]);
  const [ours, random] = [{ colour: seriesColour(0) }, { colour: "var(--soft)", dashes: "4 3" }];
  const charts = Object.entries(titles).map(([test, xTitle]) =>
    chart({
      label: `The class's probability under ${test}, beside a random map's`,
      lines: [
        { ...random, points: points(chance.curves[test]) },
        { ...ours, points: points(verdict.curves[test]) },
      ],
      xTicks: SHARE_TICKS,
      yTicks: SHARE_TICKS,
      xTitle,
      width: 210,
      height: 135,
    }),
  );
  const key = el(".key", "Probability, with", swatch(ours), "this map", swatch(random), "a random one");
  return [el(".halves", charts), key];
}

/** A map on its photo, with its cost while it is awaited and its verdict once it is tested. */
function mapCard(framing, map, { curves = true } = {}) {
  const { title, values, expected_seconds: seconds, completeness_error: error } = map;
  return el(
    "figure.card",
    el("h3", title),
    picture(`${title} over the photo`, 448).show(framing, { map: values }),
    values && legend(scaleOf(values)),
    map.done < 1 && seconds > 0 && el("p.note", `This takes about ${Math.ceil(seconds)} s.`),
    error != null && el("p.note", `Completeness error: ${percent(error)} of the logit's change.`),
    map.scores && [verdictOf(map), curves && faithfulnessCharts(map)],
  );
}
