// The audit: the very report that can be downloaded. Its template has escaped every name in it.

let files;

const report = el("", {
  onclick({ target }) {
    if (target.dataset.open) trigger("opened", { file: target.dataset.open });
  },
});

function save(name, text, type) {
  const address = URL.createObjectURL(new Blob([text], { type }));
  download(name, address);
  setTimeout(() => URL.revokeObjectURL(address), 60_000);
}

mount({
  title: "The audit",
  strict: true,
  empty: el(
    ".tools",
    el("span.note", "Add a zip of your images above, or"),
    button("Audit on the chosen set", () => choose({ anyway: true })),
  ),
  body: [
    el(
      ".tools",
      button("Download the report", () => save("audit.html", files.html, "text/html")),
      button("Download the CSV", () => save("audit-images.csv", `\ufeff${files.csv}`, "text/csv")),
    ),
    report,
  ],
  draw(next) {
    if (next.html === files?.html) return; // progress alone must not close an open cell
    files = next;
    put(report, new DOMParser().parseFromString(files.html, "text/html").querySelector("#report"));
  },
});
