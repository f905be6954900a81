import assert from "node:assert/strict";
import { test } from "node:test";
import * as closeup from "../../vitdemo/views/closeup.js";
import { tileAt } from "../../vitdemo/views/robustness.gallery.js";
import * as robustness from "../../vitdemo/views/robustness.js";
import { plain, prediction } from "./plain.js";

const all = ["x", "y"].flatMap((attack) => ["a", "b"].map((model) => ({ model, attack })));

const stops = { epsilons: [0, 0.5, 2, 4], suffix: "/255" };

test("the followed curve is the chosen one, or else the first with the most images", () => {
  const counted = all.map((series, at) => ({ ...series, count: at % 2 ? 200 : 10 }));
  assert.equal(robustness.followed(counted, "a, y"), counted[2]);
  assert.equal(robustness.followed(counted, "gone, x"), counted[1]);
});

test("a model keeps its colour, and an attack its dashes", () => {
  const [ax, bx, ay, by] = all.map((series) => robustness.strokeOf(series, all));
  assert.deepEqual([ax.colour, ay.dashes, ax.dashes], [ay.colour, by.dashes, null]);
  assert.notEqual(ax.colour, bx.colour);
  assert.notEqual(ax.dashes, ay.dashes);
});

test("a stop that is not settled gives no accuracy and no interval", () => {
  const curve = [
    { epsilon: 0, right: 9, unsettled: 0, accuracy: 0.9, low: 0.6, high: 0.98 },
    { epsilon: 0.5, right: 0, unsettled: 9, accuracy: 0.9, low: 0, high: 0.98 },
  ];
  const series = { count: 10, curve };
  const said = (at) => [
    robustness.accuracyText(series, at),
    robustness.describe(series, stops, at),
  ];
  assert.deepEqual(said(0), [
    "90%",
    "With no attack, 9 of 10 images are right (95% interval: 60 to 98%).",
  ]);
  assert.deepEqual(said(1), ["…", "At 0.5/255 there is no result yet: 9 of 10 images to settle."]);
});

test("a line joins settled stops that are at most a doubling apart", () => {
  const curve = [0, 0, 3, 0, 3, 3, 3, 0].map((unsettled) => ({ unsettled }));
  const places = [-1, 0, 0.5, 1, 1.5, 2, 2.5, 3];
  assert.deepEqual(robustness.settledRuns({ curve }, places), [[0, 1, 3], [7]]);
});

test("a tile is broken even by another class of the same name", () => {
  const answers = [
    { since: 0, label: "crane", right: true },
    { since: 2, label: null, right: false },
    { since: 3, label: "crane", right: false },
  ];
  assert.deepEqual(
    [1, 2, 9].map((at) => tileAt({ label: "crane", answers }, at)),
    [
      { state: "right", text: "crane" },
      { state: "unsettled", text: "crane?" },
      { state: "broken", text: "✗ crane" },
    ],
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

  assert.equal(said(0), "With no attack, m says “cat”. PGD first breaks “cat” at 2/255.");
  assert.equal(said(1), "The scores at 0.5/255 are on their way.");
  assert.equal(said(2), "Under PGD at 2/255, m says “dog”. PGD first breaks “cat” at 2/255.");
  assert.match(said(3), /at 2\/255, and that change is the one shown.$/);
  assert.match(said(2, { targeted: true, label: "dog" }), /first reaches “dog” at 2/);
  assert.match(said(0, { breaks_at: null }), /never breaks “cat”, up to 4\/255.$/);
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
