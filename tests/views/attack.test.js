import assert from "node:assert/strict";
import { test } from "node:test";
import * as closeup from "../../vitdemo/views/closeup.js";
import * as robustness from "../../vitdemo/views/robustness.js";
import { plain, prediction } from "./plain.js";

const all = ["x", "y"].flatMap((attack) => ["a", "b"].map((model) => ({ model, attack })));

test("the followed curve is the chosen one, or else the last model under the first attack", () => {
  assert.equal(robustness.followed(all, "a, y"), all[2]);
  assert.equal(robustness.followed(all, "gone, x"), all[1]);
});

test("a model keeps its colour, and an attack its dashes", () => {
  const [ax, bx, ay, by] = all.map((series) => robustness.strokeOf(series, all));
  assert.deepEqual([ax.colour, ay.dashes, ax.dashes], [ay.colour, by.dashes, null]);
  assert.notEqual(ax.colour, bx.colour);
  assert.notEqual(ax.dashes, ay.dashes);
});

test("a stop that is not settled gives a range and no interval", () => {
  const curve = [
    { epsilon: 0, right: 9, unsettled: 0, accuracy: 0.9, low: 0.6, high: 0.98 },
    { epsilon: 0.5, right: 1, unsettled: 4, accuracy: 0.5, low: 0, high: 0.8 },
  ];
  const series = { count: 10, curve };
  assert.deepEqual(
    [0, 1].map((at) => robustness.accuracyText(series, at)),
    ["90%", "10 to 50%"],
  );
  assert.deepEqual(
    [0, 1].map((at) => robustness.describe(series, at)),
    [
      "With no attack, 9 of 10 images are right (90%, 60 to 98%).",
      "At 0.5/255, 1 of 10 images is still right, and 4 not yet settled.",
    ],
  );
});

test("a tile is broken even by another class of the same name", () => {
  const outcome = {
    label: "crane",
    right: [true, null, false],
    predicted: ["crane", null, "crane"],
  };
  assert.deepEqual(
    [0, 1, 2].map((at) => robustness.tileAt(outcome, at)),
    [
      { state: "right", text: "crane" },
      { state: "unsettled", text: "crane?" },
      { state: "broken", text: "✗ crane" },
    ],
  );
});

test("an attack succeeds by leaving its goal or, if targeted, by reaching it", () => {
  const attacked = { naturalWidth: 32, naturalHeight: 24 };
  const frame = (top, distance) => ({ attacked, distance, top: [top] });
  const [cat, dog] = [prediction(0, "cat", 0.9), prediction(1, "dog", 0.8)];
  const frames = [frame(cat, 0), frame(cat, 0.5), frame(dog, 2), null];
  const run = { model: "m", epsilons: [0, 0.5, 2, 4], frames, goal: 0, goal_label: "cat" };
  const said = (index, changes) =>
    plain(closeup.describe({ ...run, targeted: false, ...changes }, index));

  assert.equal(said(0), "With no attack, m says “cat”, at 32 × 24 px.");
  assert.match(said(1), /fails at leaving “cat”.*A file cannot hold/);
  assert.match(said(2), /“dog”, so the attack succeeds at leaving “cat”.* 2\/255, at 32 × 24 px.$/);
  assert.match(said(2, { targeted: true, goal: 1, goal_label: "dog" }), /succeeds at becoming/);
  assert.match(said(2, { targeted: true, goal: 2, goal_label: "fox" }), /fails at becoming “fox”/);
  assert.equal(said(3), "The run at 4/255 has not finished.");
});
