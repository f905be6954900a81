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

  const open = (/** @type {string | null} */ file) =>
    model.send({ event: "open", choice: { file } });
  const trained = button("Download the model", () =>
    download("model.zip", `data:application/zip;base64,${audit.checkpoint}`),
  );

  /** @param {Audit} message */
  function draw(message) {
    if (message.html === audit?.html) return; // progress alone must not close an open cell
    if (live && message.checkpoint && message.checkpoint !== audit?.checkpoint) open(null);
    audit = message;
    trained.hidden = !audit.checkpoint;
    put(shadow, new DOMParser().parseFromString(audit.html, "text/html").querySelector("article"));
    for (const opener of shadow.querySelectorAll("[data-open]")) {
      if (live) opener.addEventListener("click", () => open(opener.getAttribute("data-open")));
      else opener.remove();
    }
    for (const point of live ? shadow.querySelectorAll("[data-point]") : []) {
      point.addEventListener("click", () => open(point.getAttribute("data-point")));
    }
  }

  const downloads = html(
    ".tools",
    button("Download the report", () => save("audit.html", audit.html, "text/html")),
    // The byte order mark tells Excel that the file is UTF-8.
    button("Download the CSV", () => save("audit-images.csv", `\ufeff${audit.csv}`, "text/csv")),
    trained,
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
