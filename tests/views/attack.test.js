import assert from "node:assert/strict";
import { test } from "node:test";
import * as closeup from "../../vitdemo/views/closeup.panels.js";
import { accuracyAt, entriesOf } from "../../vitdemo/views/robustness.curves.js";
import { tileAt } from "../../vitdemo/views/robustness.gallery.js";
import { followed } from "../../vitdemo/views/robustness.js";
import * as opening from "../../vitdemo/views/robustness.opening.js";
import { describe } from "../../vitdemo/views/robustness.words.js";
import * as transfer from "../../vitdemo/views/transfer.js";
import { plain, prediction } from "./plain.js";

const stops = { epsilons: [0, 0.5, 2, 4], suffix: "/255" };
const models = [
  { name: "small", title: "small", zero_shot: false },
  { name: "default", title: "clip", zero_shot: true },
];

const seriesOf = (model, more) => ({
  ...{ model, attack: "pgd", attack_title: "PGD", defended: false, curve: [], unaware: null },
  ...more,
});

/** A cat that becomes a dog at this stop. */
const tileOf = (name, since) => ({
  name,
  label: "cat",
  answers: [
    { since: 0, label: "cat", right: 1 },
    { since, label: "dog", right: 0 },
  ].filter((answer) => since > 0 || !answer.right),
});

test("the card opens on a zero-shot model only if its curve is there", () => {
  const [small, clip] = [seriesOf("small"), seriesOf("default")];
  assert.equal(opening.openingModel({ models, series: [small] }), models[0]);
  assert.equal(opening.openingModel({ models, series: [small, clip] }), models[1]);
  assert.equal(opening.openingModel({ models, series: [] }), models[0]);
});

test("the card opens at a round epsilon, on the image that flipped last before it", () => {
  const fine = { epsilons: [0, 0.5, 0.71, 1, 1.41, 2, 2.83, 4] };
  const tiles = [0, 1, 2, 4, 6, 7, 7].map((since, place) => tileOf(`${place}.png`, since));
  const index = opening.openingIndex({ tiles, stops: fine });
  assert.equal(fine.epsilons[index], 1);
  assert.equal(opening.exampleAt(tiles, index), "2.png");
  assert.equal(opening.exampleAt(tiles, 0), "1.png");
});

test("the followed curve is always the named model's own", () => {
  const all = [seriesOf("small"), seriesOf("small", { attack: "fgsm" })];
  assert.equal(followed(all, "small", "fgsm"), all[1]);
  assert.equal(followed(all, "small", "gone"), all[0]);
  assert.equal(followed(all, "default", "pgd"), undefined);
});

test("a defence has three curves in three colours, and no other model's", () => {
  const series = [
    seriesOf("small", { defended: true, unaware: [] }),
    seriesOf("small"),
    seriesOf("default", { defended: true, unaware: [] }),
  ];
  const entries = entriesOf({ series, models, defence: "JPEG" }, "small");
  assert.deepEqual(
    entries.map(({ label, choiceId }) => [label, choiceId]),
    [
      ["No defence", "pgd"],
      ["PGD knows it", "pgd defended"],
      ["PGD ignores it", null],
    ],
  );
  assert.equal(new Set(entries.map(({ colour }) => colour)).size, 3);
});

test("beside a single curve, the other models' are faint and named", () => {
  const series = [seriesOf("small"), seriesOf("default")];
  const entries = entriesOf({ series, models, defence: null }, "default");
  assert.deepEqual(
    entries.map(({ label, faint }) => [label, Boolean(faint)]),
    [
      ["clip", false],
      ["small", true],
    ],
  );
});

test("a curve has no value between its stops", () => {
  const curve = [{ epsilon: 1, accuracy: 0.25 }];
  assert.deepEqual([accuracyAt(curve, 1), accuracyAt(curve, 1.41)], ["25%", "–"]);
});

test("the sentence names the model, its defence, and how far the curve has grown", () => {
  const curve = [
    { epsilon: 0, accuracy: 0.9, low: 0.7, high: 0.97 },
    { epsilon: 0.5, accuracy: 0.62, low: 0.4, high: 0.8 },
  ];
  const said = (index, more) =>
    describe(
      { models, defence: "JPEG" },
      seriesOf("default", { curve, stops, count: 20, planned: 20, ...more }),
      index,
    );
  assert.equal(
    said(0),
    "With no attack, clip is right on 18 of 20 images (95% interval: 70 to 97%).",
  );
  assert.match(said(0, { planned: 200 }), /18 of 20 images so far \(/);
  assert.match(said(1, { defended: true }), /^Under PGD at 0.5\/255, clip behind JPEG is right/);
  assert.match(said(1, { random: true }), /12.4 of 20 images, averaged over random draws/);
});

test("a tile is broken even by another class of the same name", () => {
  const answers = [
    { since: 0, label: "crane", right: 1 },
    { since: 2, label: "crane", right: 0.75 },
    { since: 3, label: "crane", right: 0 },
  ];
  assert.deepEqual(
    [1, 2, 9].map((at) => Object.values(tileAt({ label: "crane", answers }, at))),
    [
      ["right", "crane", "crane"],
      ["right", "crane", "crane, right in 75% of draws"],
      ["broken", "✗ crane", "crane: ✗ crane"],
    ],
  );
  assert.equal(tileAt({ label: "crane", answers: [] }, 0).state, "waiting");
});

test("transfer gives no number for an epsilon that was not scored", () => {
  const curve = (accuracy) => [
    { epsilon: 0, accuracy: 0.9 },
    { epsilon: 4, accuracy },
  ];
  const scored = { models: ["a", "b"], attack: "FGSM", stops, count: 10 };
  const said = (epsilon) =>
    transfer.describe({ ...scored, curves: [[curve(0), curve(0.7)]] }, 0, epsilon);
  assert.equal(said(2), "The scores at 2/255 are not computed yet.");
  assert.equal(
    said(4),
    "Of 10 images made by FGSM at 4/255 to fool a, a is right on 0 (9 when clean), and b is right on 7 (9 when clean).",
  );
});

test("a close-up credits the attack with nothing but its own successes", () => {
  const [cat, dog] = [prediction(0, "cat", 0.9), prediction(1, "dog", 0.8)];
  const frame = (top, distance) => ({ distance, answer: top.label });
  const run = {
    ...{ model: "m", attack: "PGD", stops, label: "cat", targeted: false, breaks_at: 2 },
    frames: [frame(cat, 0), null, frame(dog, 2), frame(dog, 2)],
    fooled: [false, false, true, true],
  };
  const said = (index, changes) => plain(closeup.describe({ ...run, ...changes }, index));

  assert.equal(said(0), "With no attack, m says “cat”. PGD first fools it at 2/255.");
  assert.equal(said(1), "The scores at 0.5/255 are on their way.");
  assert.equal(said(2), "At 2/255, m says “dog”. PGD first fools it at 2/255.");
  assert.match(said(3), /at 2\/255, and that change is shown.$/);
  assert.match(said(2, { targeted: true, label: "dog" }), /first makes it say “dog” at 2/);
  assert.match(said(0, { breaks_at: null }), /never fools it, up to 4\/255.$/);
  assert.match(said(3, { breaks_at: 0 }), /^With no attack, m says “dog”, and not “cat”/);
});

test("a change is added about its grey, and clipped", () => {
  const change = [255, 0, 255, 9];
  const levels = new Uint8ClampedArray(4);
  closeup.addChange(levels, [100, 100, 250, 0], change, 20 / 255);
  assert.deepEqual([...levels], [110, 90, 255, 255]);
  closeup.addChange(levels, null, change, 1);
  assert.deepEqual([...levels], [255, 0, 255, 255]);
});
