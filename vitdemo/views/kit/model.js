// The model that a host hands to a view. Under anywidget, its own takes this one's place.

/** @import { Cleanup, Model, Sent, State } from "./types.js" */

/** @type {(keyof State)[]} */
const SHARED = ["chosen_head", "epsilon", "followed", "closeups"];

/**
 * @param {Partial<State>} initial
 * @param {(content: Sent<unknown>) => void} [send] Left out by a host with no Python behind it.
 * @returns {Model<unknown>}
 */
export function createModel(initial, send) {
  const state = { has_python: send !== undefined, ...initial };
  const changes = new EventTarget();
  return {
    get: (key) => /** @type {State} */ (state)[key],
    set(key, value) {
      if (Object.is(state[key], value)) return;
      state[key] = value;
      changes.dispatchEvent(new Event(`change:${key}`));
    },
    on: (event, callback) => changes.addEventListener(event, callback),
    off: (event, callback) => changes.removeEventListener(event, callback),
    send: (content) => send?.(content),
  };
}

/** @type {(model: Model, key: keyof State, callback: () => void) => Cleanup} */
export function onChange(model, key, callback) {
  model.on(`change:${key}`, callback);
  return () => model.off(`change:${key}`, callback);
}

/**
 * Keeps the shared state of `model` equal to that of `hub`, and so to that of all linked to it.
 * @type {(model: Model, hub: Model) => Cleanup}
 */
export function link(model, hub) {
  const cleanups = SHARED.flatMap((key) => {
    /** @type {(from: Model, to: Model) => () => void} */
    const copier = (from, to) => () => {
      const value = from.get(key);
      if (value !== undefined) to.set(key, value);
    };
    copier(hub, model)();
    return [onChange(hub, key, copier(hub, model)), onChange(model, key, copier(model, hub))];
  });
  return () => {
    for (const cleanup of cleanups) cleanup();
  };
}
