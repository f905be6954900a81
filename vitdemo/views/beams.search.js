// Reading a recorded beam search, and saying what happened in it.

import { count } from "./kit/text.js";

/** @import { Beams } from "./messages.js" */

/** @param {string} word */
export const spelled = (word) => (word === "" ? "⟨end⟩" : word.trim() || "␣");

/**
 * The places, step by step, of the nodes that lead to one.
 * @type {(beams: Pick<Beams, "steps">, node: { step: number, place: number }) => number[]}
 */
export function pathOf(beams, { step, place }) {
  const { parent } = beams.steps[step][place];
  return parent === null ? [place] : [...pathOf(beams, { step: step - 1, place: parent }), place];
}

/** @type {(beams: Beams, step: number, place: number) => string} */
function textUpTo(beams, step, place) {
  const words = pathOf(beams, { step, place }).map((at, index) => beams.steps[index][at].word);
  return `“${words.join("").trim()}”`;
}

/** @type {(beams: Beams, step: number, place: number) => boolean} */
const goesOn = ({ steps }, step, place) =>
  steps[step + 1]?.some((node) => node.parent === place && node.fate !== "pruned") ?? true;

/**
 * Why a candidate went on, ended or was dropped.
 * @type {(beams: Beams, step: number, place: number) => string}
 */
export function fateOf(beams, step, place) {
  const { fate, word, forced } = beams.steps[step][place];
  if (step < beams.forced) return "forced";
  if (forced && fate === "kept") return "kept: it is one of the few first words that were allowed";
  if (forced && fate === "finished") return "made to end, as its sentence was complete";
  if (fate === "finished") return "finished, so it waits to be compared by its score";
  if (fate === "cut") return "cut at the length limit";
  if (fate === "pruned") {
    const last = beams.steps[step].findLast((node) => node.fate === "kept");
    if (word === "" || !last) return `pruned: only the best ${beams.width} may end`;
    return `pruned: the last that was kept has ${last.log_probability.toFixed(2)}`;
  }
  if (goesOn(beams, step, place)) return "kept";
  return "kept, but dropped at the next step, where other beams had all the best continuations";
}

/** @type {(beams: Beams, step: number, place: number) => string} */
export function describeNode(beams, step, place) {
  const nodes = beams.steps[step];
  return (
    `${textUpTo(beams, step, place)}: log-probability ${nodes[place].log_probability.toFixed(2)}. ` +
    `Ranked ${place + 1} of ${nodes.length} at step ${step + 1}, and ${fateOf(beams, step, place)}.`
  );
}

/** @type {(beams: Beams, step: number) => string} */
export function describeStep(beams, step) {
  const [nodes, before] = [beams.steps[step], beams.steps[step - 1] ?? []];
  const going = nodes.filter((node) => node.fate !== "pruned");
  const kept = going.filter((node) => node.fate === "kept").length;
  const bar = going[going.length - 1].log_probability.toFixed(2);
  const dropped = [...before.keys()]
    .filter((place) => before[place].fate === "kept" && !goesOn(beams, step - 1, place))
    .map(
      (place) =>
        `${textUpTo(beams, step - 1, place)} is dropped: ` +
        `none of its continuations reaches a log-probability of ${bar}.`,
    );
  const tally = `${kept} kept and ${going.length - kept} ended`;
  return [`Step ${step + 1}: of ${count(nodes.length, "candidate")}, ${tally}.`, ...dropped].join(
    " ",
  );
}

/** The texts that are still being extended, the likeliest first. @param {Beams} beams */
export function liveBeams(beams) {
  const step = beams.steps.length - 1;
  const kept = [...(beams.steps[step] ?? []).entries()].filter(([, node]) => node.fate === "kept");
  return kept.map(([place]) => ({ step, place, text: textUpTo(beams, step, place).slice(1, -1) }));
}

/** @param {Beams} beams */
function whyItStopped({ stop, width }) {
  if (stop === "limit") return "It stopped at the length limit.";
  if (stop === "exhausted") return "It stopped because every beam had ended.";
  const ended = width === 1 ? "a caption had ended" : `${width} captions had ended`;
  return `It stopped because ${ended}, and no live beam scored higher.`;
}

/** @param {Beams} beams */
export function describeSearch(beams) {
  const { model, steps, width, penalty, stop } = beams;
  const [best] = beams.captions;
  if (!stop || !best) return `${model} is choosing token ${steps.length + 1}.`;
  const pruned = steps.flat().filter((node) => node.fate === "pruned").length;
  const total = steps[best.step][best.place].log_probability.toFixed(2);
  return (
    `With ${count(width, "beam")}, ${model} took ${count(steps.length, "step")} and pruned ` +
    `${pruned} candidates. ${whyItStopped(beams)} The winner’s log-probability is ${total} over ` +
    `${count(best.step + 1, "token")}; divided by length to the power ${penalty}, that is ` +
    `${best.score.toFixed(3)}.`
  );
}
