import assert from "node:assert/strict";
import { test } from "node:test";
import * as search from "../../vitdemo/views/beams.search.js";

const node = (word, parent, log_probability, fate) => ({ word, parent, log_probability, fate });
const beams = {
  model: "m",
  width: 2,
  penalty: 1,
  forced: 0,
  stop: "exhausted",
  steps: [
    [node("a", null, -1, "kept"), node("the", null, -2, "kept"), node("one", null, -3, "pruned")],
    [node(" dog", 0, -1.5, "kept"), node(" cat", 0, -2.5, "kept"), node(" dog", 1, -4, "pruned")],
    [node("", 1, -3, "finished"), node(" runs", 0, -3.5, "cut"), node("", 0, -5, "pruned")],
  ],
  captions: [{ step: 2, place: 0, score: -1 }],
};

test("a path follows the parents back to the first step", () => {
  assert.deepEqual(search.pathOf(beams, beams.captions[0]), [0, 1, 0]);
});

test("each fate has its reason", () => {
  assert.equal(search.fateOf(beams, 0, 0), "kept");
  assert.match(search.fateOf(beams, 0, 1), /^kept, but dropped at the next step/);
  assert.equal(search.fateOf(beams, 0, 2), "pruned: the last that was kept has -2.00");
  assert.match(search.fateOf(beams, 2, 0), /^finished/);
  assert.equal(search.fateOf(beams, 2, 1), "cut at the length limit");
  assert.equal(search.fateOf(beams, 2, 2), "pruned: only the best 2 may end");
  assert.equal(search.fateOf({ ...beams, forced: 1 }, 0, 0), "forced");
});

test("a node is told by its whole text", () => {
  assert.equal(
    search.describeNode(beams, 1, 1),
    "“a cat”: log-probability -2.50. Ranked 2 of 3 at step 2, and kept.",
  );
});

test("a step names the beams that it drops", () => {
  assert.equal(search.describeStep(beams, 0), "Step 1: of 3 candidates, 2 kept and 0 ended.");
  assert.equal(
    search.describeStep(beams, 1),
    "Step 2: of 3 candidates, 2 kept and 0 ended. “the” is dropped: " +
      "none of its continuations reaches a log-probability of -2.50.",
  );
});

test("the search is summed up once it has a caption", () => {
  assert.match(
    search.describeSearch(beams),
    /3 steps and pruned 3 .* -3.00 over 3 tokens.* -1.000/,
  );
  assert.equal(search.describeSearch({ ...beams, stop: null }), "m is choosing token 4.");
  assert.match(search.describeSearch({ ...beams, stop: "limit" }), /stopped at the length limit/);
});

test("the end token and a bare space can be seen", () => {
  assert.deepEqual(["", " ", " dog"].map(search.spelled), ["⟨end⟩", "␣", "dog"]);
});
