// The tiles of one curve. A move of the slider touches only those whose answer it changes.

import { html, put } from "./kit/dom.js";
import { worded } from "./kit/text.js";

/** @import { Tile } from "./messages.js" */

const WITH_WORDS = 40; // tiles at most

/** @type {(tile: Tile, index: number) => { state: string, text: string }} */
export function tileAt({ label, answers }, index) {
  const answer = answers.findLast(({ since }) => since <= index);
  if (!answer || answer.label === null) return { state: "unsettled", text: `${label}?` };
  return answer.right
    ? { state: "right", text: label }
    : { state: "broken", text: `✗ ${answer.label}` };
}

/** @param {((name: string) => void) | null} open What a click on a tile does. */
export function gallery(open) {
  const node = html(".gallery");
  /** @type {{ name: string, image: HTMLImageElement, node: HTMLElement, text?: string }[]} */
  let cells = [];

  /**
   * Results stream in, so buttons are reused: a new one would lose the focus, or a click.
   * @type {(tiles: Tile[], thumbnails: Record<string, HTMLImageElement>) => void}
   */
  function fill(tiles, thumbnails) {
    const isSame = (/** @type {Tile} */ { name }, /** @type {number} */ at) =>
      cells[at].name === name && cells[at].image === thumbnails[name];
    if (tiles.length === cells.length && tiles.every(isSame)) return;
    const dense = tiles.length > WITH_WORDS;
    cells = tiles.map(({ name }) => {
      const [image, onclick] = [thumbnails[name], open && (() => open(name))];
      const tile = onclick ? html("button", { onclick, "data-name": name }) : html("div");
      // Hundreds of tiles repaint within a frame only if each is one box.
      if (dense) tile.style.backgroundImage = `url(${image.src})`;
      else put(tile, image.cloneNode(), html("span"));
      return { name, image, node: tile };
    });
    node.className = dense ? "gallery dense" : "gallery worded";
    node.style.setProperty(
      "--columns",
      String(Math.max(5, Math.ceil(Math.sqrt(2 * tiles.length)))),
    );
    put(
      node,
      cells.map((cell) => cell.node),
    );
  }

  /** @type {(tiles: Tile[], index: number) => void} */
  function paint(tiles, index) {
    for (const [place, tile] of tiles.entries()) {
      const [cell, { state, text }] = [cells[place], tileAt(tile, index)];
      if (cell.text === state + text) continue;
      cell.text = state + text;
      const title = worded(state === "broken" ? `${tile.label}: ${text}` : text);
      Object.assign(cell.node, { className: state, title });
      cell.node.querySelector("span")?.replaceChildren(worded(text));
    }
  }

  /** @param {string | null | undefined} name */
  function point(name) {
    for (const cell of cells) cell.node.toggleAttribute("data-open", cell.name === name);
  }

  return { node, fill, paint, point };
}
