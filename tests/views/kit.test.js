import assert from "node:assert/strict";
import { test } from "node:test";
import { axis } from "../../vitdemo/views/kit/chart.js";
import { colourOf, scaleOf } from "../../vitdemo/views/kit/colours.js";
import {
  epsilonIndex,
  epsilonTicks,
  nearestIndex,
  written,
} from "../../vitdemo/views/kit/epsilon.js";
import { describeTest } from "../../vitdemo/views/kit/map_card.js";
import { createModel, link } from "../../vitdemo/views/kit/model.js";
import { cellAfterKey, cellUnder, rectangleOf } from "../../vitdemo/views/kit/picture.js";
import { DIVERGING, SEQUENTIAL } from "../../vitdemo/views/kit/ramps.js";
import { count, percent } from "../../vitdemo/views/kit/text.js";
import { follow, unpack } from "../../vitdemo/views/kit/wire.js";
import { grid, plain } from "./plain.js";

const EPSILONS = [0, 0.25, 0.5, 1, 2, 4];

test("a small share never reads as zero", () => {
  const texts = [0, 1e-7, 0.00042, 0.5].map(percent);
  assert.deepEqual(texts, ["0.0%", "<0.001%", "0.042%", "50.0%"]);
});

test("a count agrees with its noun", () => {
  assert.deepEqual(
    [count(1, "beam"), count(1200, "patch", "patches")],
    ["1 beam", "1,200 patches"],
  );
});

test("a map with negative values is centred on zero", () => {
  assert.deepEqual(scaleOf(grid([-1, 4])), { low: -4, high: 4, ramp: DIVERGING });
  assert.deepEqual(scaleOf(grid([1], [4])), { low: 1, high: 4, ramp: SEQUENTIAL });
});

test("a value beyond the scale takes its end's colour, and a flat map has one", () => {
  const scale = { low: 0, high: 2, ramp: ["a", "b", "c"] };
  assert.deepEqual(
    [-5, 1, 9].map((value) => colourOf(value, scale)),
    ["a", "b", "c"],
  );
  assert.equal(colourOf(3, scaleOf(grid([3, 3]))), SEQUENTIAL[0]);
});

test("cells lie inside the area that the model saw, in reading order", () => {
  const [area, cells] = [
    [10, 0, 60, 40],
    [2, 3],
  ];
  assert.deepEqual(rectangleOf(5, area, cells), [50, 20, 20, 20]);
  assert.equal(cellUnder(51, 21, area, cells), 5);
  assert.deepEqual([cellUnder(9, 5, area, cells), cellUnder(70, 5, area, cells)], [null, null]);
});

test("arrow keys stay on the grid", () => {
  const keys = ["ArrowDown", "ArrowUp", "ArrowRight", "a"];
  assert.deepEqual(
    keys.map((key) => cellAfterKey(1, key, [2, 3])),
    [4, 0, 2, null],
  );
});

test("an axis runs from its first tick to its last", () => {
  const y = axis(
    [
      [2, ""],
      [6, ""],
    ],
    100,
    0,
  );
  assert.deepEqual([2, 3, 6].map(y), [100, 75, 0]);
});

test("a typed epsilon goes to the nearest stop by ratio", () => {
  const typed = {
    0: 0,
    "1/4": 1,
    "0,5": 2,
    "2/255": 4,
    2.9: 5,
    99: 5,
    "-1": null,
    "1/0": null,
    x: null,
  };
  for (const [text, index] of Object.entries(typed)) {
    assert.equal(nearestIndex(text, EPSILONS), index, text);
  }
});

test("an epsilon is written with three digits, as in Python", () => {
  assert.deepEqual([0, 1 / 32, 0.3, 2, 14.672].map(written), ["0", "0.0313", "0.3", "2", "14.7"]);
});

test("a view stands at its nearest stop, and at first where an attack is under way", () => {
  const at = (epsilon) => epsilonIndex(createModel({ epsilon }), { epsilons: EPSILONS });
  assert.deepEqual([99, 0.6, 0, undefined].map(at), [5, 2, 0, 1]);
});

test("ticks stand on doublings, as many as have room", () => {
  const epsilons = [0, ...Array.from({ length: 33 }, (_, at) => 2 ** (at / 8))];
  const texts = (width) => epsilonTicks({ epsilons }, width).map(([, text]) => text);
  assert.deepEqual(texts(600), ["0", "1", "2", "4", "8", "16"]);
  assert.deepEqual(texts(200), ["0", "4", "16"]);
});

test("a map's verdict follows its wins over a random map", () => {
  const verdict = (wins, insertion_auc) => {
    const scores = { wins, deletion_auc: 0.1, insertion_auc: 0.8, curves: { deletion: [0.9] } };
    return plain(describeTest(scores, { deletion_auc: 0.3, insertion_auc }));
  };
  assert.equal(
    verdict([true, true], 0.4),
    "Better than random. Deletion 0.10 (random 0.30), insertion 0.80 (random 0.40).",
  );
  assert.match(verdict([false, true], 0.4), /^Better than random at insertion only/);
  assert.match(verdict([false, false], 0.95), /^Too easy to tell/);
  assert.match(verdict([false, false], 0.85), /^No better than random/);
});

test("tensors are unpacked to their shape", () => {
  const $floats = Buffer.from(Float32Array.of(1, 2, 3, 4, 5, 6).buffer).toString("base64");
  const packed = { maps: [{ $floats, shape: [3, 2] }], photo: { $image: "abc" }, label: null };
  assert.deepEqual(
    unpack(packed, (base64) => `image ${base64}`),
    { maps: [grid([1, 2], [3, 4], [5, 6])], photo: "image abc", label: null },
  );
});

test("an update that is overtaken, or that comes after the cleanup, is not shown", async () => {
  const [model, shown] = [createModel({ update: { message: "first" } }), []];
  const unfollow = follow(model, (message) => shown.push(message));
  model.set("update", { message: "second" });
  await new Promise(setImmediate);
  model.set("update", { message: "third" });
  unfollow();
  await new Promise(setImmediate);
  assert.deepEqual(shown, ["second"]);
});

test("linked models share the slider but not their updates, until they are unlinked", () => {
  const [hub, first, second] = [createModel({}), createModel({}), createModel({})];
  link(first, hub);
  first.set("epsilon", 3);
  first.set("update", { message: "mine" });
  const unlink = link(second, hub);
  assert.deepEqual([second.get("epsilon"), second.get("update")], [3, undefined]);
  second.set("epsilon", 4);
  unlink();
  second.set("epsilon", 5);
  assert.equal(first.get("epsilon"), 4);
});
