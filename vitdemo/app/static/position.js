// Keeps a view's position in the address: its sliders, ticks and menus, its pressed buttons, its
// open tile and its query patch. A link is opened by working those controls as a user would.

import { choose, hasPython } from "../../views/kit/frame.js";
import { readAddress, writeAddress } from "./address.js";

/** @import { Cleanup, Model } from "../../views/kit/types.js" */

/** The field of each view's message that holds its query. @type {Record<string, string>} */
const QUERIES = { heads: "query", features: "patch" };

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
  const isDrawn = () => Boolean(message() && el.querySelector("[data-status=done]"));
  /** The link's position. It is set anew after each drawing, until the user takes over. */
  let wanted = /** @type {URLSearchParams | null} */ (null);
  let [isKept, isSetting, askedOf] = [false, false, /** @type {unknown} */ (null)];

  function read() {
    const pressed = all(el, "[aria-pressed]").flatMap((each, at) =>
      each.ariaPressed === "true" ? [at] : [],
    );
    const parts = [
      ...controlsIn(el).map((control) => [labelOf(control), stateOf(control)]),
      ["pressed", pressed.join(" ")],
      ["tile", all(el, ".gallery [data-open]")[0]?.dataset.name],
      ["query", name in QUERIES && String(message()[QUERIES[name]])],
    ];
    return Object.fromEntries(
      parts.flatMap(([key, text]) => (text ? [[`${name}.${key}`, text]] : [])),
    );
  }

  /** @param {URLSearchParams} address */
  function set(address) {
    const part = (/** @type {string} */ key) => address.get(`${name}.${key}`);
    const [query, { subject }] = [part("query"), message()];
    const differs = name in QUERIES && query && query !== String(message()[QUERIES[name]]);
    if (differs && hasPython(model) && askedOf !== subject) {
      askedOf = subject;
      return choose(model, { subject, query: Number.parseInt(query, 10) });
    }
    for (const at of part("pressed")?.split(" ") ?? []) {
      const pressable = all(el, "[aria-pressed]")[Number(at)];
      if (pressable?.ariaPressed === "false") pressable.click();
    }
    for (const control of controlsIn(el)) {
      const state = part(labelOf(control));
      if (state && state !== stateOf(control)) setControl(control, state);
    }
    const tiles = all(el, ".gallery button:not([data-open])");
    tiles.find((tile) => tile.dataset.name === part("tile"))?.click();
  }

  function sync() {
    if (!isKept || isSetting || !isDrawn()) return;
    isSetting = true;
    if (wanted) set(wanted);
    else writeAddress(owned, read(), "replaceState");
    isSetting = false;
  }

  function open() {
    isKept = [...readAddress().keys()].some(owned);
    [wanted, askedOf] = [isKept ? readAddress() : null, null];
    sync();
  }

  /** @param {Event} event */
  function onUse({ target }) {
    const isInside = target instanceof Node && el.contains(target);
    if (isSetting || !(isInside || isDrawn())) return;
    [wanted, isKept] = [null, isKept || isInside];
    sync();
  }

  const leaving = new AbortController();
  const { signal } = leaving;
  for (const type of ["pointerdown", "keydown"]) addEventListener(type, onUse, { signal });
  for (const type of ["change", "keyup"]) el.addEventListener(type, onUse, { signal });
  el.addEventListener("click", onUse, { signal });
  // Not "hashchange", which comes late: a drawing before it would write over the new address.
  addEventListener("popstate", open, { signal });
  const drawings = new MutationObserver(sync);
  drawings.observe(el, { subtree: true, attributeFilter: ["data-status"] });
  open();
  return () => {
    leaving.abort();
    drawings.disconnect();
  };
}
