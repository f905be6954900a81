// Unpacks what `wire.py` packed: images become <img> elements, and tensors nested Float32Arrays.

import { html } from "./dom.js";
import { range } from "./numbers.js";

/** @import { Update } from "../messages.js" */
/** @import { Cleanup, Model } from "./types.js" */

/** @type {(floats: Float32Array, shape: number[]) => unknown} */
function nested(floats, [length, ...rest]) {
  if (!rest.length) return floats;
  const size = floats.length / length;
  return range(length).map((at) => nested(floats.subarray(at * size, (at + 1) * size), rest));
}

/** @type {(value: unknown, imageOf: (base64: string) => unknown) => unknown} */
export function unpack(value, imageOf) {
  if (value === null || typeof value !== "object") return value;
  if (Array.isArray(value)) return value.map((item) => unpack(item, imageOf));
  if ("$image" in value) return imageOf(String(value.$image));
  if ("$floats" in value && "shape" in value) {
    const bytes = Uint8Array.from(atob(String(value.$floats)), (letter) => letter.charCodeAt(0));
    return nested(new Float32Array(bytes.buffer), /** @type {number[]} */ (value.shape));
  }
  const entries = Object.entries(value).map(([key, item]) => [key, unpack(item, imageOf)]);
  return Object.fromEntries(entries);
}

/**
 * Calls `show` with the model's update now, and with each later one, once its images can be drawn.
 * An update that is overtaken meanwhile is dropped.
 * @template Message
 * @param {Model} model
 * @param {(message: Message | null, update: Update) => void} show
 * @returns {Cleanup}
 */
export function follow(model, show) {
  /** Those of the last update. A result that streams in repeats them. */
  let known = /** @type {Map<string, HTMLImageElement>} */ (new Map());
  let newest = 0;

  async function receive() {
    const update = model.get("update");
    if (!update) return;
    const [number, earlier, images] = [++newest, known, new Map()];
    const message = unpack(update.message, (base64) => {
      const image =
        images.get(base64) ??
        earlier.get(base64) ??
        html("img", { src: `data:image/png;base64,${base64}`, alt: "" });
      images.set(base64, image);
      return image;
    });
    known = images;
    await Promise.all([...images.values()].map((image) => image.decode()));
    if (number === newest) show(/** @type {Message | null} */ (message), update);
  }

  model.on("change:update", receive);
  receive();
  return () => {
    newest++;
    model.off("change:update", receive);
  };
}
