// A clean image, its magnified perturbation, and the attacked image.

import { html, penOf, put } from "./kit/dom.js";

const GREY = 127.5;

/** @param {HTMLImageElement} image */
function levelsOf(image) {
  const { naturalWidth: width, naturalHeight: height } = image;
  const pen = penOf(html("canvas", { width, height }));
  pen.drawImage(image, 0, 0);
  return pen.getImageData(0, 0, width, height);
}

/**
 * The difference on grey, and the whole number by which it could be multiplied without clipping.
 * @type {(clean: ArrayLike<number>, attacked: ArrayLike<number>) => { levels: Uint8ClampedArray, gain: number }}
 */
export function magnified(clean, attacked) {
  const difference = Int16Array.from(clean, (level, at) => attacked[at] - level);
  const peak = difference.reduce((most, each) => Math.max(most, Math.abs(each)), 0);
  const gain = peak && Math.max(1, Math.floor(GREY / peak));
  const levels = Uint8ClampedArray.from(difference, (each, at) =>
    at % 4 === 3 ? 255 : GREY + gain * each,
  );
  return { levels, gain };
}

/** @param {string} label */
function panel(label) {
  const [heading, canvas] = [html("h3"), html("canvas", { role: "img", "aria-label": label })];

  /** @type {(title: string, pixels: ImageData) => void} */
  function show(title, pixels) {
    Object.assign(canvas, { width: pixels.width, height: pixels.height });
    penOf(canvas).putImageData(pixels, 0, 0);
    put(heading, title);
  }
  return { node: html("figure", heading, canvas), show };
}

export function triptych() {
  const [before, change, after] = ["The clean photo", "The change", "The attacked photo"].map(
    panel,
  );

  /** @type {(clean: HTMLImageElement, attacked: HTMLImageElement) => void} */
  function show(clean, attacked) {
    const [first, last] = [levelsOf(clean), levelsOf(attacked)];
    const { levels, gain } = magnified(first.data, last.data);
    const difference = new ImageData(first.width, first.height);
    difference.data.set(levels);
    before.show("Clean", first);
    change.show(gain ? `Change × ${gain}` : "No change", difference);
    after.show("Attacked", last);
  }
  return { node: html(".triptych", before.node, change.node, after.node), show };
}
