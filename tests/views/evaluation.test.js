import assert from "node:assert/strict";
import { test } from "node:test";
import { commonestMistakes, listedClasses } from "../../vitdemo/views/evaluation.js";

test("of many classes the weakest are listed, and never one with no images", () => {
  const per_class = Array.from({ length: 30 }, (_, at) => ({
    at,
    count: 29 - at,
    f1: 1 - at / 29,
  }));
  const listed = listedClasses({ per_class }).map(({ at }) => at);
  assert.deepEqual([listed.length, listed[0], listed.at(-1)], [20, 28, 9]);
  assert.deepEqual(listedClasses({ per_class: per_class.slice(27) }), per_class.slice(27, 29));
});

test("mistakes are read from true rows and predicted columns, the commonest first", () => {
  const scores = {
    per_class: [{ label: "cat" }, { label: "dog" }],
    confusion: [
      [9, 1],
      [4, 6],
    ],
  };
  assert.deepEqual(commonestMistakes(scores), [
    { label: "dog", predicted: "cat", images: 4 },
    { label: "cat", predicted: "dog", images: 1 },
  ]);
});
