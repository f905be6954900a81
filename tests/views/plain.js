/** A sentence as a reader sees it. */
export const plain = (sentence) =>
  sentence
    .filter(Boolean)
    .map((part) => (typeof part === "string" ? part : part.bold))
    .join("");

export const grid = (...rows) => rows.map((row) => Float32Array.from(row));

export const prediction = (index, label, probability) => ({ index, label, probability });
