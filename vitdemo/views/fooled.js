// One photo and its attacked file, with what the model makes of each.

import { triptych } from "./fooled.panels.js";
import { bars } from "./kit/bars.js";
import { html, put } from "./kit/dom.js";
import { mount } from "./kit/frame.js";
import { worded } from "./kit/text.js";

/** @import { Host } from "./kit/types.js" */
/** @import { Fooled } from "./messages.js" */

/** @param {Host} host */
function render(host) {
  const [pictures, sentence] = [triptych(), html("p.sentence")];
  const [before, after] = [html("div"), html("div")];

  /** @param {Fooled} fooled */
  function draw(fooled) {
    const heading = fooled.succeeded ? "h3.bad" : "h3";
    pictures.show(fooled.clean, fooled.attacked);
    put(before, html("h3", `Clean: ${worded(fooled.original)}`), bars(fooled.before));
    put(after, html(heading, `Attacked: ${worded(fooled.answer)}`), bars(fooled.after));
    put(sentence, fooled.summary);
  }

  const body = [pictures.node, sentence, html(".split.even", before, after)];
  return mount(host, { name: "fooled", title: "One photo under attack", body, draw });
}

export default { render };
