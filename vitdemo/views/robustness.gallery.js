// The tiles of one curve. A move of the slider touches only those whose answer it changes.

import { html, put } from "./kit/dom.js";
import { clamp } from "./kit/numbers.js";
import { wholePercent, worded } from "./kit/text.js";

/** @import { Tile } from "./messages.js" */

const WITH_WORDS = 32; // tiles at most
const AREA = 150_000; // square pixels that the tiles share, on a laptop

/** @type {(tile: Tile, index: number) => Tile["answers"][number] | undefined} */
const answerAt = ({ answers }, index) => answers.findLast(({ since }) => since <= index);

/** For a random model: in at least half of the draws. @type {(tile: Tile, index: number) => boolean} */
export const isRightAt = (tile, index) => (answerAt(tile, index)?.right ?? 0) >= 0.5;

/** @type {(tile: Tile, index: number) => { state: string, text: string, title: string }} */
export function tileAt(tile, index) {
  const [answer, label] = [answerAt(tile, index), worded(tile.label)];
  if (!answer) return { state: "waiting", text: label, title: `${label}: not attacked yet` };
  const isShare = answer.right > 0 && answer.right < 1;
  const draws = isShare ? `, right in ${wholePercent(answer.right)} of draws` : "";
  if (isRightAt(tile, index)) return { state: "right", text: label, title: label + draws };
  const text = `✗ ${worded(answer.label)}`;
  return { state: "broken", text, title: `${label}: ${text}${draws}` };
}

/** @param {((name: string) => void) | null} open What a click on a tile does. */
export function gallery(open) {
  const node = html(".gallery", { role: "group", "aria-label": "The images", onkeydown });
  /** @type {{ name: string, image: HTMLImageElement, node: HTMLElement, title?: string }[]} */
  let cells = [];

  /** The gallery is one stop for Tab, and the arrow keys move within it. @param {KeyboardEvent} event */
  function onkeydown(event) {
    const columns = getComputedStyle(node).gridTemplateColumns.split(" ").length;
    const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[event.key];
    if (!step) return;
    const place = cells.findIndex((cell) => cell.node === event.target);
    cells[clamp(place + step, 0, cells.length - 1)].node.focus();
    event.preventDefault();
  }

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
      const image = thumbnails[name];
      const choice = { type: "button", "data-choice": "tile", "data-name": name };
      const tile = open ? html("button", { ...choice, onclick: () => open(name) }) : html("div");
      // Hundreds of tiles repaint within a frame only if each is one box.
      if (dense) tile.style.backgroundImage = `url(${image.src})`;
      else put(tile, image.cloneNode(), html("span"));
      return { name, image, node: tile };
    });
    node.className = dense ? "gallery dense" : "gallery worded";
    node.style.setProperty("--tile", `${clamp(Math.sqrt(AREA / tiles.length), 0, 66)}px`);
    put(
      node,
      cells.map((cell) => cell.node),
    );
  }

  /** @type {(tiles: Tile[], index: number) => void} */
  function paint(tiles, index) {
    for (const [place, tile] of tiles.entries()) {
      const [cell, { state, text, title }] = [cells[place], tileAt(tile, index)];
      if (cell.title === title) continue;
      cell.title = title;
      Object.assign(cell.node, { className: state, title });
      cell.node.querySelector("span")?.replaceChildren(text);
    }
  }

  /** @param {string | null} name The tile that is shown up close. */
  function point(name) {
    if (!open) return;
    const first = cells.find((cell) => cell.name === name) ?? cells[0];
    for (const cell of cells) {
      cell.node.ariaPressed = String(cell.name === name);
      cell.node.tabIndex = cell === first ? 0 : -1;
    }
  }

  return { node, fill, paint, point };
}
