import assert from "node:assert/strict";
import { test } from "node:test";
import * as anatomy from "../../vitdemo/views/anatomy.js";
import * as captioners from "../../vitdemo/views/captioners.js";
import * as classMaps from "../../vitdemo/views/class_maps.js";
import * as compare from "../../vitdemo/views/compare.js";
import * as experiment from "../../vitdemo/views/experiment.js";
import * as heads from "../../vitdemo/views/heads.js";
import { describeTest } from "../../vitdemo/views/kit/map_card.js";
import * as predictions from "../../vitdemo/views/predictions.js";
import * as rollout from "../../vitdemo/views/rollout.js";
import * as switches from "../../vitdemo/views/switches.js";
import * as zeroShot from "../../vitdemo/views/zero_shot.js";
import { grid, plain, prediction } from "./plain.js";

const [cat, dog] = [prediction(0, "tabby_cat", 0.9), prediction(1, "dog", 0.6)];
const layout = { grid: [14, 14], prefix: 1, pooling: "token", read_tokens: 1 };
const vit = {
  model: "vit",
  framing: { box: [16, 0, 240, 224] },
  layout,
  has_cls: true,
  channels: 3,
  width: 768,
  depth: 12,
  heads: 12,
  classes: 1000,
  position_similarity: [],
};

test("ViT-B/16's stages have the shapes of its paper", () => {
  const shapes = anatomy.stagesOf(vit, anatomy.ownCut(vit)).map(({ shape }) => shape.join("×"));
  const tokens = Array(3).fill("197×768");
  assert.deepEqual(shapes, ["3×224×224", "196×3×16×16", "196×768", "196×768", ...tokens, "1000"]);
});

test("another cut drops the pixels that fill no patch, and says that it is an illustration", () => {
  const own = anatomy.ownCut(vit);
  assert.equal(anatomy.recut(own, 1, 16), own);
  assert.equal(
    plain(anatomy.describeCut(vit, anatomy.recut(own, 0.5, 32))),
    "N = HW/P² = 96 × 96 / 32² = 9 patches, and 10 tokens in all. " +
      "This is an illustration: vit uses 16 px patches.",
  );
});

test("a patch's token comes after the prefix", () => {
  const registers = { ...vit, layout: { ...layout, prefix: 5 } };
  const sentence = plain(anatomy.describePatch(registers, anatomy.ownCut(vit), 32));
  assert.match(sentence, /^The patch in row 3, column 5 is token 37\. The colours/);
});

test("an experiment says what was changed, and what leads", () => {
  const untouched = {
    model: "m",
    before: [cat],
    after: [cat],
    tokens: 5,
    dropped: [],
    positions: true,
  };
  assert.equal(experiment.describe(untouched), "From all 5 tokens, m says “tabby cat”.");
  assert.equal(
    experiment.describe({
      ...untouched,
      dropped: [0],
      positions: false,
      after: [dog],
      first_after: 0.2,
      tokens: 4,
    }),
    "With 1 patch dropped and no positions, m reads 4 tokens, and “tabby cat” goes from 90.0% " +
      "to 20.0%. “dog” now leads.",
  );
});

test("the top tenth of an even map holds a tenth, and of a single peak everything", () => {
  assert.equal(rollout.topTenth(grid(Array(20).fill(1))), 0.1);
  assert.equal(rollout.topTenth(grid([...Array(19).fill(0), 3])), 1);
});

test("head 0 is the mean of the heads", () => {
  const message = {
    model: "m",
    layout: { ...layout, grid: [1, 2] },
    query: null,
    sinks: { patches: [] },
    maps: [[grid([0.5, 0]), grid([0, 0.25])]],
    distance: grid([10, 20]),
  };
  assert.deepEqual(heads.mapOf(message, 0, 0), grid([0.25, 0.125]));
  assert.match(plain(heads.describe(message, 0, 0)), /over all heads, the CLS token .* 15 px/);
  assert.equal(
    plain(heads.describe({ ...message, query: 0 }, 0, 2)),
    "In layer 1 of m, head 2, the patch in row 1, column 1 gives 25.0% of its attention to row 1, " +
      "column 2, and 25% to all patches together. The mean attention distance is 20 px.",
  );
});

test("maps are said to be tested only when they are", () => {
  const said = (label, tested) =>
    plain(classMaps.describe({ model: "m", label, sinks: [] }, tested));
  assert.equal(said("dog", false), "The evidence that m finds for “dog”.");
  assert.match(said("dog", true), /Each map is tested/);
  assert.match(said(null, true), /cannot be tested/);
});

test("a class that the model hardly sees gets no verdict against random", () => {
  const scores = { wins: [false, false], deletion_auc: 0.001, insertion_auc: 0.002 };
  const said = (whole) => plain(describeTest({ ...scores, curves: { deletion: [whole] } }, scores));
  assert.match(said(0.002), /^Cannot be tested/);
  assert.match(said(0.6), /^No better than random/);
});

test("switched-off heads are told by what they did to the class", () => {
  const effects = grid([0.1, -2], [3, 0]);
  const curve = [{ count: 1, ranked: 0.2, random: 0.8 }];
  const whole = { model: "m", label: "cat", target: 0, effects, before: 0.9, off: [], curve };
  assert.deepEqual(switches.ranked(effects), [2, 0, 3, 1]);
  assert.match(plain(switches.describe(whole)), /Head 1 of layer 2 helps it most/);
  assert.equal(
    plain(switches.describe({ ...whole, off: [[1, 0]], after: 0.2, top: [dog] })),
    "With 1 head off, “cat” goes from 90.0% to 20.0%. “dog” leads.",
  );
  assert.match(plain(switches.describeCurve(whole)), /top 1 of 4 heads.* 20.0%.* 80.0%/);
});

test("no class is headlined for an unfamiliar photo", () => {
  const sides = [false, true].map((unfamiliar) => ({ model: "m", top: [dog], unfamiliar }));
  assert.equal(
    plain(compare.describe({ sides })),
    "m says “dog” (60.0%), and m finds the photo unlike its training images.",
  );
});

test("a zero-shot sentence names the labels that are strong somewhere", () => {
  const maps = [
    { title: "dog", values: grid([0.1, 0.9]) },
    { title: "rocket", values: grid([0.01, 0.02]) },
  ];
  const message = { model: "m", top: [dog], maps, read_out: true };
  const said = (changes) => plain(zeroShot.describe({ ...message, ...changes }));
  assert.equal(said(), "m ranks “dog” first, at 60.0%. Patch by patch, it finds “dog”.");
  assert.match(said({ maps: maps.slice(1) }), /finds none of the labels/);
  const writing = { word: "dog", before: [cat, { ...dog, probability: 0.1 }] };
  assert.match(said({ writing }), /“dog” from 10.0% to 60.0%. Without it, “tabby cat” leads/);
});

test("between two cells a map is their mean, and beyond the last it stays", () => {
  const map = grid([0, 1], [2, 3]);
  assert.deepEqual([zeroShot.between(map, 1, 1), zeroShot.between(map, 2, 2)], [1.5, 3]);
});

test("equal captions count once", () => {
  const captions = ["a dog", "a cat", "a dog"].map((text) => ({ text, matches: null }));
  assert.equal(captioners.describe({ captions }), "3 searches gave 2 different captions.");
});

test("two models agree or differ only once both have answered", () => {
  const said = (...tops) =>
    plain(compare.describe({ sides: tops.map((top) => ({ model: "m", top })) }));
  assert.match(said([dog], [dog]), /^They agree: /);
  assert.match(said([dog], [cat]), /^They differ: m says “dog” \(60.0%\), and m says “tabby cat”/);
  assert.equal(said([dog], []), "m says “dog” (60.0%).");
});

test("one image gets its answer, and several a tally", () => {
  const said = (...firsts) =>
    plain(predictions.describe({ model: "m", images: firsts.map((first) => ({ top: [first] })) }));
  assert.equal(said(dog), "m says “dog”, at 60.0%.");
  assert.equal(said(dog, cat, dog), "m puts 3 images into 2 classes.");
});
