import assert from "node:assert/strict";
import { test } from "node:test";
import { roundTicks } from "../../vitdemo/views/kit/chart.js";
import { likeness, smoothed } from "../../vitdemo/views/learning.js";

test("a smoothed loss is the mean of the last ten steps, or of all while there are fewer", () => {
  const means = smoothed(Float32Array.from({ length: 12 }, (_, step) => step));
  assert.deepEqual([means[0], means[3], means[11]], [0, 1.5, 6.5]);
});

test("neighbours share a side, and the end of a row is no neighbour of the next row's start", () => {
  const [side, corner] = [0.5, -0.25];
  const cosines = [
    [1, side, side, corner],
    [side, 1, corner, side],
    [side, corner, 1, side],
    [corner, side, side, 1],
  ];
  assert.deepEqual(likeness(cosines), { near: side, far: corner });
});

test("round ticks span the values", () => {
  const texts = (low, high) => roundTicks(low, high).map(([, text]) => text);
  assert.deepEqual(texts(0.7, 1.66), ["0.6", "0.8", "1", "1.2", "1.4", "1.6", "1.8"]);
  assert.deepEqual(texts(0.1, 2.31), ["0", "0.5", "1", "1.5", "2", "2.5"]);
});
