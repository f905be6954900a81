// The audit: the very report that can be downloaded. Its template has escaped every name in it.

import { button } from "./kit/controls.js";
import { download, html, put } from "./kit/dom.js";
import { choose, hasPython, mount } from "./kit/frame.js";

/** @import { Host } from "./kit/types.js" */
/** @import { Audit, AuditChoice, OpenMistake } from "./messages.js" */

/** @type {(name: string, text: string, type: string) => void} */
function save(name, text, type) {
  const address = URL.createObjectURL(new Blob([text], { type }));
  download(name, address);
  setTimeout(() => URL.revokeObjectURL(address), 60_000);
}

/** @param {Host<AuditChoice | OpenMistake>} host */
function render(host) {
  const { model } = host;
  /** @type {Audit} */
  let audit;

  const live = hasPython(model);
  // The report's ids and styles stay inside a shadow root, where no other copy can meet them.
  const report = html(".report");
  const shadow = report.attachShadow({ mode: "open" });

  /** @type {(element: Element, attribute: string) => void} */
  function opensOnClick(element, attribute) {
    const file = element.getAttribute(attribute) ?? "";
    element.addEventListener("click", () => model.send({ event: "open", choice: { file } }));
  }

  /** @param {Audit} message */
  function draw(message) {
    if (message.html === audit?.html) return; // progress alone must not close an open cell
    audit = message;
    put(shadow, new DOMParser().parseFromString(audit.html, "text/html").querySelector("article"));
    for (const opener of shadow.querySelectorAll("[data-open]")) {
      if (live) opensOnClick(opener, "data-open");
      else opener.remove();
    }
    for (const point of live ? shadow.querySelectorAll("[data-point]") : []) {
      opensOnClick(point, "data-point");
    }
  }

  const downloads = html(
    ".tools",
    button("Download the report", () => save("audit.html", audit.html, "text/html")),
    // The byte order mark tells Excel that the file is UTF-8.
    button("Download the CSV", () => save("audit-images.csv", `\ufeff${audit.csv}`, "text/csv")),
  );
  const empty =
    live &&
    html(
      ".tools",
      html("span.note", "Add a zip of your images above, or"),
      button("Audit on the chosen set", () => choose(model, { requested: true })),
    );
  const body = [downloads, report];
  return mount(host, { name: "audit", title: "The audit", strict: true, empty, body, draw });
}

export default { render };
