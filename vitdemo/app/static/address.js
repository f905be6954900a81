// What follows the # of the page's address. A part such as `heads.Layer` is a view's position.

import { button } from "../../views/kit/controls.js";

export const readAddress = () => new URLSearchParams(location.hash.slice(1));

/** @param {string} key */
export const isPosition = (key) => key.includes(".");

/**
 * Replaces the parts that are `owned`. With "pushState", Back returns to the address as it was.
 * @param {(key: string) => boolean} owned
 * @param {Record<string, string>} parts
 * @param {"pushState" | "replaceState"} how
 */
export function writeAddress(owned, parts, how) {
  const before = readAddress();
  const kept = [...before].filter(([key]) => !owned(key));
  const after = new URLSearchParams([...kept, ...Object.entries(parts)]);
  before.sort();
  after.sort();
  if (String(after) !== String(before)) history[how](null, "", `#${after}`);
}

export function copyButton() {
  async function copy() {
    // A classroom's plain HTTP has no clipboard.
    if (!navigator.clipboard) return void prompt("The link to this view:", location.href);
    await navigator.clipboard.writeText(location.href);
    node.textContent = "Copied";
  }
  const node = button("Copy link", copy, { onblur: () => node.replaceChildren("Copy link") });
  return node;
}
