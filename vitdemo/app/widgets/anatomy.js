// A photo's way through the model: patches, the token sequence, and each stage's shape.

const SHOWN_TOKENS = 400;
let data;
let hovered = null;
let cut = null; // the illustration's own [image size, patch size], when it is not the model's

const photo = picture("The photo with its patch grid. Arrow keys move between patches.");
const [sentence, scale, guesses] = [el("p.sentence"), el(".reserved"), el("")];
const [sequence, stages, filters] = [el(".sequence"), el("ol.stages"), el("")];
const sizes = el("select", { "aria-label": "Image size", onchange: recut });
const patchSizes = el("select", { "aria-label": "Patch size", onchange: recut });

const seenSize = ({ framing: { box } }) => [box[3] - box[1], box[2] - box[0]];
const ownPatch = () => seenSize(data)[0] / data.layout.grid[0];

function geometry() {
  if (!cut) return { size: seenSize(data), patch: ownPatch(), grid: data.layout.grid };
  const [size, patch] = cut;
  return { size: size.map((side) => side - (side % patch)), patch, grid: size.map((side) => Math.floor(side / patch)) };
}

function recut() {
  const own = seenSize(data);
  const size = own.map((side) => Math.round(side * sizes.value));
  const patch = Math.min(Number(patchSizes.value), ...size);
  cut = size[0] === own[0] && patch === ownPatch() ? null : [size, patch];
  hovered = null;
  drawSequence();
  drawStages();
  hover(null);
}

function hover(cell) {
  const { size, patch, grid } = geometry();
  const { prefix } = data.layout;
  const patches = grid[0] * grid[1];
  sequence.querySelector(".marked")?.classList.remove("marked");
  hovered = cell;
  const alike = cell != null && !cut && data.position_similarity?.[cell];
  const map = alike ? range(grid[0]).map((row) => alike.subarray(row * grid[1], (row + 1) * grid[1])) : null;
  const cosines = { low: -1, high: 1, ramp: RAMPS.diverging };
  photo.show(data.framing, { grid, lines: true, map, scale: cosines, blocky: true, marked: cell });
  put(scale, map ? legend(cosines, String) : el("p.note", "Point at a patch to find it in the sequence."));
  if (cell == null) {
    const own = cut ? ` This is an illustration: ${data.model} uses ${ownPatch()} px patches.` : "";
    const formula = `N = HW/P² = ${size[0]} × ${size[1]} / ${patch}² = ${patches}`;
    put(sentence, el("b", formula), ` patches, and ${count(patches + prefix, "token")} in all.${own}`);
    return;
  }
  sequence.children[prefix + cell]?.classList.add("marked");
  put(
    sentence,
    `The patch in ${placeOf(cell, grid)} is `,
    el("b", `token ${prefix + cell}`),
    map ? ". Colour is the cosine between its position embedding and each other’s." : ".",
  );
}

function drawSequence() {
  const { grid } = geometry();
  const { frame, box } = data.framing;
  const [height, width] = seenSize(data).map((side, axis) => side / grid[axis]);
  const special = range(data.layout.prefix).map((place) => {
    const read = data.has_cls && place < data.layout.read_tokens;
    return el("span.special", read ? ["CLS", "DIST"][place] : "REG");
  });
  const patches = grid[0] * grid[1];
  const tokens = range(Math.min(patches, SHOWN_TOKENS)).map((cell) => {
    const tile = el("canvas", { width: 32, height: 32, onpointerenter: () => hover(cell) });
    const [x, y] = [box[0] + (cell % grid[1]) * width, box[1] + Math.floor(cell / grid[1]) * height];
    const pen = Object.assign(tile.getContext("2d"), { imageSmoothingEnabled: false });
    pen.drawImage(frame, x, y, width, height, 0, 0, 32, 32);
    return tile;
  });
  const rest = patches > SHOWN_TOKENS && el("span.note", `and ${patches - SHOWN_TOKENS} more`);
  put(sequence, special, tokens, rest);
}

function drawStages() {
  const { size, patch, grid } = geometry();
  const { width, layout, classes } = data;
  const patches = grid[0] * grid[1];
  const tokens = patches + layout.prefix;
  const added = data.has_cls && layout.prefix === 1 ? "CLS token" : count(layout.prefix, "extra token");
  const steps = [
    ["Photo", [3, ...size], "resized and normalised"],
    ["Patches", [patches, 3, patch, patch], "cut in reading order"],
    ["Flattened", [patches, 3 * patch * patch], "P·P·C numbers each"],
    ["Projected", [patches, width], "to D, by one matrix"],
    layout.prefix > 0 && [`+ ${added}`, [tokens, width], "learned, put in front"],
    data.position_similarity && ["+ Positions", [tokens, width], "learned, and added"],
    [count(data.depth, "block"), [tokens, width], `${data.heads} heads, then an MLP`],
    classes ? ["Head", [classes], `logits, from ${readoutName(layout)}`] : ["Features", [width], "no head"],
  ];
  const stage = ([name, shape, note]) => el("li", el("b", name), el("code", shape.join("×")), el("span.note", note));
  put(stages, steps.filter(Boolean).map(stage));
}

function drawChoices() {
  const [height, width] = seenSize(data);
  const option = (value, text, chosen) => el("option", { value, selected: chosen && "" }, text);
  const patches = new Set([ownPatch(), ...[4, 8, 14, 16, 32, 56].filter((p) => p <= height / 2 && height / p <= 56)]);
  put(sizes, [0.5, 1].map((zoom) => option(zoom, `${Math.round(zoom * width)} px`, zoom === 1)));
  put(patchSizes, [...patches].sort((a, b) => a - b).map((p) => option(p, `${p} px`, p === ownPatch())));
}

photo.addEventListener("pointermove", (event) => {
  if (photo.cellAt(event) !== hovered) hover(photo.cellAt(event));
});
for (const node of [photo, sequence]) {
  node.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && hover(null));
}
photo.addEventListener("pointerdown", (event) => hover(photo.cellAt(event)));
photo.keys(() => hovered, hover);

const choices = el(".tools", el("label", "Image ", sizes), el("label", "Patch ", patchSizes));
mount({
  title: "From pixels to logits",
  body: [
    el(
      ".split",
      el("figure", photo, scale, sentence),
      el(".stack", guesses, el("", el(".spread", el("h3", "The token sequence"), choices), sequence)),
    ),
    stages,
    filters,
  ],
  draw(next) {
    data = next;
    const none = el("p.note", "It is a backbone, with no classifier.");
    put(guesses, el("h3", `What ${data.model} sees`), data.top.length ? bars(data.top) : none);
    put(
      filters,
      data.filters.length > 0 && [
        el("h3", "The projection’s main filters"),
        el(".filters", data.filters),
        el("p.note", "Its principal components: the patterns that a patch is measured against."),
      ],
    );
    drawChoices();
    recut();
  },
});
