// Where one query looks, in each head of each layer.

let data;
let [layer, head, cursor] = [null, 0, null]; // head 0 is the mean of them all

const photo = picture("Click a patch to make it the query. Arrow keys move, and Enter picks.");
const [scale, sentence, tiles, distances] = [el(""), el("p.sentence"), el(".tiles"), el("")];
const layers = slider("Layer", (value) => show(value, head));
const heads = slider("Head", (value) => show(layer, value));
const reset = button("", () => choose({ query: null }));

function meanOf(maps) {
  return maps[0].map((row, y) => row.map((_, x) => sum(maps.map((map) => map[y][x])) / maps.length));
}

function show(toLayer, toHead) {
  const { maps, distance, layout, query, framing } = data;
  [layer, head] = [Math.min(toLayer, maps.length - 1), Math.min(toHead, maps[0].length)];
  const map = head ? maps[layer][head - 1] : meanOf(maps[layer]);
  layers.show(layer, maps.length - 1, `${layer + 1} of ${maps.length}`);
  heads.show(head, maps[0].length, head ? `${head} of ${maps[0].length}` : "mean");
  photo.show(framing, { map, blocky: true, marked: cursor });
  put(scale, legend(scaleOf(map), percent));

  const cells = cellsOf(map);
  const most = Math.max(...cells);
  const who = query == null ? readoutName(layout) : `the patch in ${placeOf(query, layout.grid)}`;
  const reach = head ? distance[layer][head - 1] : sum(distance[layer]) / distance[layer].length;
  put(
    sentence,
    `In layer ${layer + 1} of ${data.model}, ${head ? `head ${head}` : "over all heads"}, ${who} gives `,
    el("b", percent(most)),
    ` of its attention to ${placeOf(cells.indexOf(most), layout.grid)}, and ${wholePercent(sum(cells))}`,
    ` to all patches together. Patches here look ${Math.round(reach)} px away on average.`,
  );
  maps[layer].forEach((own, index) => {
    const tile = tiles.children[index];
    tile.setAttribute("aria-pressed", index + 1 === head);
    tile.firstChild.show(framing, { map: own, blocky: true });
  });
  put(distances, drawDistances());
}

function drawDistances() {
  const { distance } = data;
  const top = 20 * Math.ceil(Math.max(...cellsOf(distance)) / 20);
  const dot = (value, at, index) => ({
    points: [[at, value]],
    colour: at === layer && index + 1 === head ? seriesColour(1) : seriesColour(0),
    dots: true,
    faint: true,
  });
  const every = Math.ceil(distance.length / 12);
  return chart({
    label: "Mean attention distance of each head, by layer",
    lines: distance.flatMap((row, at) => [...row].map((value, index) => dot(value, at, index))),
    xTicks: distance.map((_, at) => [at, at % every ? "" : at + 1]),
    yTicks: [0, top / 2, top].map((value) => [value, value]),
    xTitle: "layer",
    marker: layer,
    width: Math.max(300, distances.clientWidth),
  });
}

function pick(cell) {
  if (cell == null) return;
  point(cell);
  choose({ query: cell });
}

function point(cell) {
  cursor = cell;
  show(layer, head);
}

photo.classList.add("clickable");
photo.addEventListener("click", (event) => pick(photo.cellAt(event)));
photo.keys(() => cursor, point, pick);

mount({
  title: "Heads and layers",
  body: el(
    ".split",
    el("figure", el(".spread", el("h3", "Click a patch to see where it looks"), reset), photo, scale, sentence),
    el(".stack", layers, heads, tiles, el("", el("h3", "Mean attention distance of each head, in pixels"), distances)),
  ),
  draw(next) {
    data = next;
    const tile = (index) =>
      el(
        "button",
        { onclick: () => show(layer, head === index + 1 ? 0 : index + 1) },
        picture(`Head ${index + 1}`, 168),
        el("span.note", index + 1),
      );
    put(tiles, range(data.maps[0].length).map(tile));
    reset.textContent = `Back to ${readoutName(data.layout)}`;
    reset.style.visibility = data.query == null ? "hidden" : "";
    layer ??= Math.floor(data.maps.length / 2); // the first layers see little but texture
    point(data.query);
  },
});
