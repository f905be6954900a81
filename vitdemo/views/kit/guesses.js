// A model's top classes. For a photo unlike its training images, none of them is the answer.

import { bars } from "./bars.js";
import { html } from "./dom.js";

/** @import { Prediction } from "../messages.js" */

export const UNFAMILIAR = "Unlike its training images, so these are only guesses";

/** @type {(title: string, top: Prediction[], unfamiliar: boolean) => HTMLElement[]} */
export const titledBars = (title, top, unfamiliar) => [
  html("h3", unfamiliar ? UNFAMILIAR : title),
  bars(top, { marked: unfamiliar ? -1 : 0 }),
];
