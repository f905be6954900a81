// The frame around every view: its title, progress, errors, and export as PNG.

/** Sends a choice to Python, which answers with a new value. */
const choose = (choice) => trigger("input", choice);

/**
 * `body` is built once, and `draw(data)` fills it. While a new result is on its way the old one
 * is dimmed or, if `strict`, hidden. `empty` is what shows when there is nothing to draw.
 */
function mount({ title, body, draw, strict = false, empty = null }) {
  const root = element.querySelector(".vd");
  const status = el(".status", { role: "status" });
  const [text, bar] = [el("span"), el("progress")];
  const stop = button("Stop", () => trigger("stop"));
  const again = button("Run again", () => trigger("input"));
  const save = button("Save PNG", () => exportPng(root), { "aria-label": `Save “${title}” as PNG` });
  const [notices, content] = [el(".notices"), el(".content", { hidden: "" }, body)];
  put(status, text, bar, stop, again);
  put(root, el("header", el("h2", title), status, save), notices, empty, content);

  function show(message) {
    const { status: state, data } = message;
    const working = state === "working";
    text.textContent = state === "error" ? "" : (message.message ?? "");
    [bar.hidden, stop.hidden] = [!working, !working];
    again.hidden = working || state === "done";
    if (message.done == null) bar.removeAttribute("value");
    else bar.value = message.done;
    if (data || !working) {
      put(
        notices,
        [...new Set(message.notices)].map((notice) => el("p.notice", notice)),
        state === "error" && el("p.notice.error", { role: "alert" }, message.message),
      );
    }
    if (data || strict || !working) content.hidden = !data;
    content.classList.toggle("stale", !data);
    save.hidden = content.hidden;
    if (empty) empty.hidden = !content.hidden || working;
    if (data) draw(data, message);
    root.dataset.status = state;
  }

  show({ status: "working", message: "Starting" });
  follow(show);
}

/** Draws a view through an SVG image, which holds a copy of it with every style written in. */
async function exportPng(root) {
  function frozen(node) {
    if (!(node instanceof Element)) return node.cloneNode();
    const canvas = node instanceof HTMLCanvasElement;
    const copy = canvas ? el("img", { src: node.toDataURL() }) : node.cloneNode();
    const style = getComputedStyle(node);
    for (const name of style) copy.style.setProperty(name, style.getPropertyValue(name));
    if (node.matches("header button, .status, input")) copy.style.visibility = "hidden";
    if (node.matches(".scroll > svg")) copy.style.maxInlineSize = "100%";
    copy.append(...[...node.childNodes].map(frozen));
    return copy;
  }
  const { offsetWidth: width, offsetHeight: height } = root;
  const page = svg("foreignObject", { width, height }, frozen(root));
  const source = new XMLSerializer().serializeToString(svg("svg", { width, height }, page));
  const image = el("img", { src: `data:image/svg+xml,${encodeURIComponent(source)}` });
  await image.decode();
  const canvas = el("canvas", { width: 2 * width, height: 2 * height });
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  download(`vitdemo-${root.closest("[id]:not([id^=html])").id}.png`, canvas.toDataURL());
}
