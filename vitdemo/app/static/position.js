// Keeps a view's position in the address: its sliders, ticks and menus, its pressed buttons and its
// query patch. A link is opened by working those controls as a user would.

import { choose, hasPython } from "../../views/kit/frame.js";
import { readAddress, writeAddress } from "./address.js";

/** @import { Cleanup, Model } from "../../views/kit/types.js" */

/** The field of each view's message that holds its query. @type {Record<string, string>} */
const QUERIES = { heads: "query", features: "patch", hijack: "query", dictation: "query" };
/** These views compute nothing until they are sent a query, so a link holds it and sends it. */
const ON_REQUEST = ["hijack", "dictation"];
/** Where these start depends on the results so far, so a link holds them even if untouched. */
const ALWAYS_HELD = ["Epsilon", "model", "tile"];
/** A link finds a button by its name where it has one, and else by its place among the others. */
const [NAMED, UNNAMED] = ["[data-choice]", "[aria-pressed]:not([data-choice])"];
/** Browsers refuse more than a few changes of the address a second. */
const WRITE_MS = 350;

/** @type {(el: HTMLElement, selector: string) => HTMLInputElement[]} */
const all = (el, selector) =>
  /** @type {HTMLInputElement[]} */ ([...el.querySelectorAll(selector)]);

/** @param {HTMLElement} el */
const controlsIn = (el) => all(el, "[type=range], [type=checkbox], select");

/** @param {HTMLInputElement} control */
const labelOf = (control) => control.ariaLabel ?? control.closest("label")?.textContent ?? "";

/** @param {HTMLInputElement} control */
const stateOf = (control) => String(control.type === "checkbox" ? +control.checked : control.value);

/** @type {(control: HTMLInputElement, state: string) => void} */
function setControl(control, state) {
  if (control.type === "checkbox") return control.click();
  const before = control.value;
  control.value = state;
  control.value ||= before; // a menu that has no such entry
  for (const type of ["input", "change"]) control.dispatchEvent(new Event(type));
}

/** @type {(name: string, model: Model<unknown>, el: HTMLElement) => Cleanup} */
export function keepPosition(name, model, el) {
  const owned = (/** @type {string} */ key) => key.startsWith(`${name}.`);
  const message = () => /** @type {Record<string, unknown>} */ (model.get("update")?.message);
  const isDrawn = () => Boolean(message() && el.querySelector(".content:not([hidden], .stale)"));
  const isWorking = () => Boolean(el.querySelector("[data-status=working]"));

  /** The link's position. It is set anew after each drawing, until the user takes over. */
  let wanted = /** @type {URLSearchParams | null} */ (null);
  /** The position before anyone moved it. The address leaves out the parts that never moved. */
  let untouched = /** @type {Record<string, string> | null} */ (null);
  /** The keys that the address holds. */
  let held = /** @type {Set<string>} */ (new Set());
  let isTouched = false;
  let isSetting = false;
  /** The photo and model for which the link's query was last sent to Python. @type {unknown} */
  let askedOf = null;
  let timer = 0;

  /** @returns {Record<string, string>} */
  function read() {
    const pressed = all(el, UNNAMED).flatMap((each, at) =>
      each.ariaPressed === "true" ? [at] : [],
    );
    const parts = [
      ...controlsIn(el).map((control) => [labelOf(control), stateOf(control)]),
      ["pressed", pressed.join(" ")],
      ...all(el, `${NAMED}[aria-pressed=true]`).map(({ dataset }) => [
        dataset.choice,
        dataset.name,
      ]),
      ["query", name in QUERIES && String(message()[QUERIES[name]] ?? "")],
    ];
    return Object.fromEntries(
      parts.flatMap(([key, text]) => (text ? [[`${name}.${key}`, text]] : [])),
    );
  }

  function write() {
    if (wanted || !isDrawn()) return;
    const position = read();
    if (!isTouched || !untouched) untouched = position;
    for (const [key, text] of Object.entries(position)) {
      if (ON_REQUEST.includes(name) && key === `${name}.query`) held.add(key);
      const isAlwaysHeld = ALWAYS_HELD.some((part) => key === `${name}.${part}`);
      if (text !== untouched[key] || isAlwaysHeld) held.add(key);
    }
    const parts = Object.entries(position).filter(([key]) => held.has(key));
    writeAddress(owned, Object.fromEntries(parts), "replaceState");
  }

  function writeSoon() {
    timer ||= setTimeout(() => {
      timer = 0;
      write();
    }, WRITE_MS);
  }

  /** @param {URLSearchParams} address */
  function set(address) {
    const part = (/** @type {string} */ key) => address.get(`${name}.${key}`);
    const [query, { subject }] = [part("query"), message()];
    // A button's place is certain only in the finished view.
    const isFinished = !isWorking();
    const differs = name in QUERIES && query && query !== String(message()[QUERIES[name]]);
    if (isFinished && differs && hasPython(model) && askedOf !== subject) {
      askedOf = subject;
      return choose(model, { subject, query: Number.parseInt(query, 10) });
    }
    for (const at of (isFinished && part("pressed")?.split(" ")) || []) {
      const pressable = all(el, UNNAMED)[Number(at)];
      if (pressable?.ariaPressed === "false") pressable.click();
    }
    // One choice decides which others there are, so each is looked for anew.
    for (const choice of ["model", "curve", "tile"]) {
      const buttons = all(el, `[data-choice=${choice}]`);
      buttons.find(({ dataset }) => dataset.name === part(choice))?.click();
    }
    for (const control of controlsIn(el)) {
      const state = part(labelOf(control));
      if (state && state !== stateOf(control)) setControl(control, state);
    }
  }

  function sync() {
    if (isSetting || !isDrawn()) return;
    if (!wanted) return isWorking() && isTouched ? writeSoon() : write();
    untouched ??= read();
    isSetting = true;
    set(wanted);
    isSetting = false;
  }

  function open() {
    held = new Set([...readAddress().keys()].filter(owned));
    wanted = held.size ? readAddress() : null;
    isTouched ||= held.size > 0;
    askedOf = null;
    const query = wanted?.get(`${name}.query`);
    if (query && ON_REQUEST.includes(name) && hasPython(model) && !isDrawn()) {
      choose(model, { query: Number.parseInt(query, 10) });
    }
    sync();
  }

  /** @param {URLSearchParams} address */
  function hasReached(address) {
    if (!isDrawn()) return false;
    const position = read();
    return !isWorking() || [...held].every((key) => position[key] === address.get(key));
  }

  /** @param {Event} event */
  function onUse({ type, target }) {
    const isInside = target instanceof Node && el.contains(target);
    // A click elsewhere must not end a link's position before all of it could be set.
    if (isSetting || (wanted && !isInside && !hasReached(wanted))) return;
    wanted = null;
    isTouched ||= isInside;
    if (type === "input") writeSoon();
    else write(); // at once, as this may be the press on "Copy link"
  }

  const leaving = new AbortController();
  const { signal } = leaving;
  for (const type of ["pointerdown", "keydown"]) addEventListener(type, onUse, { signal });
  for (const type of ["change", "keyup", "click"]) el.addEventListener(type, onUse, { signal });
  el.addEventListener("input", onUse, { signal, capture: true });
  // Not "hashchange", which comes late: a drawing before it would write over the new address.
  addEventListener("popstate", open, { signal });
  const drawings = new MutationObserver(sync);
  drawings.observe(el, { subtree: true, attributeFilter: ["data-status"] });
  // Play moves a slider with no event.
  const moves = new MutationObserver(writeSoon);
  moves.observe(el, { subtree: true, attributeFilter: ["aria-valuetext"] });
  open();
  return () => {
    leaving.abort();
    drawings.disconnect();
    moves.disconnect();
    clearTimeout(timer);
  };
}
