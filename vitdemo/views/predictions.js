// Photos, each with its top classes.

import { bars } from "./kit/bars.js";
import { html, put, say } from "./kit/dom.js";
import { mount } from "./kit/frame.js";
import { picture, wholeOf } from "./kit/picture.js";
import { bold, count, percent, quoted } from "./kit/text.js";

/** @import { Host, Sentence } from "./kit/types.js" */
/** @import { PredictedImage, Predictions } from "./messages.js" */

/** @type {(predictions: Predictions) => Sentence} */
export function describe({ model, images }) {
  const firsts = images.filter(({ unfamiliar }) => !unfamiliar).map(({ top }) => top[0]);
  const unfamiliar = images.length - firsts.length;
  if (firsts.length === 0) {
    const subject = unfamiliar === 1 ? "This image is " : `All ${unfamiliar} images are `;
    return [subject, bold("unlike"), ` those that ${model} was trained on, so it can only guess.`];
  }
  if (images.length === 1) {
    const [{ label, probability }] = firsts;
    return [`${model} says `, bold(quoted(label)), `, at ${percent(probability)}.`];
  }
  const classes = count(new Set(firsts.map(({ index }) => index)).size, "class", "classes");
  const sorted = `${model} puts ${count(firsts.length, "image")} into ${classes}.`;
  if (unfamiliar === 0) return [sorted];
  return [sorted, ` It can only guess at ${unfamiliar} more, unlike those it was trained on.`];
}

/** @param {PredictedImage} image */
function card({ file, thumbnail, top, unfamiliar }) {
  const photo = picture(file ?? "The image", 320).show(wholeOf(thumbnail));
  return html(
    "figure.card",
    file !== null && html("h3", file),
    photo,
    Boolean(unfamiliar) && html("p.notice", "Unfamiliar. These classes are only guesses."),
    bars(top, { marked: unfamiliar ? -1 : 0 }),
  );
}

/** @param {Host} host */
function render(host) {
  const [sentence, cards] = [html("p.sentence"), html(".cards.small")];

  /** @param {Predictions} message */
  function draw(message) {
    say(sentence, describe(message));
    put(cards, message.images.map(card));
  }

  return mount(host, { name: "predictions", title: "Predictions", body: [sentence, cards], draw });
}

export default { render };
