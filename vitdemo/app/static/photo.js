// The photo strip. Whatever the user brings goes through Gradio's own file input, unchanged.

import { button } from "../../views/kit/controls.js";
import { html, penOf, pressOnly, put } from "../../views/kit/dom.js";
import { choose } from "../../views/kit/frame.js";
import { follow } from "../../views/kit/wire.js";

/** @import { Host } from "../../views/kit/types.js" */

/**
 * `Strip` in `photo.py`.
 * @typedef {object} Strip
 * @property {{ name: string, image: HTMLImageElement }[]} thumbnails
 * @property {number} chosen
 * @property {string | null} error
 */

const NO_WEBCAM = "The webcam cannot be opened. It needs your permission, and localhost or HTTPS.";

const fileInput = () =>
  /** @type {HTMLInputElement} */ (document.querySelector("#masthead input[type=file]"));

/** @param {File} file */
function upload(file) {
  const transfer = new DataTransfer();
  transfer.items.add(file);
  fileInput().files = transfer.files;
  fileInput().dispatchEvent(new Event("change", { bubbles: true }));
}

/** @param {ClipboardEvent | DragEvent} event */
function takeFile(event) {
  const pasted = event instanceof ClipboardEvent;
  const transfer = pasted ? event.clipboardData : event.dataTransfer;
  const file = transfer?.files[0];
  // Cells copied from a spreadsheet come with a picture of themselves, and are meant as text.
  const inBox = event.target instanceof Element && event.target.matches("input, textarea");
  if (!file || (pasted && inBox && transfer.getData("text"))) return;
  event.preventDefault();
  upload(file);
}

/**
 * @param {MediaStream} stream
 * @param {HTMLElement} parent
 */
async function showWebcam(stream, parent) {
  const video = html("video", { playsinline: "" });
  Object.assign(video, { srcObject: stream, muted: true });
  function shoot() {
    const canvas = html("canvas", { width: video.videoWidth, height: video.videoHeight });
    penOf(canvas).drawImage(video, 0, 0);
    canvas.toBlob((blob) => blob && upload(new File([blob], "webcam.png")));
    dialog.close();
  }
  function onclose() {
    for (const track of stream.getTracks()) track.stop();
    dialog.remove();
  }
  const cancel = button("Cancel", () => dialog.close());
  const buttons = html(".tools", button("Take photo", shoot), cancel);
  const dialog = html("dialog", { onclose }, video, buttons);
  await video.play();
  parent.appendChild(dialog).showModal();
}

/** @param {Host<{ place: number }>} host */
function render({ model, el }) {
  const list = html(".thumbnails");
  const problem = html("p.notice.error", { role: "alert", hidden: "" });

  /** @param {string | null} text */
  const complain = (text) => Object.assign(problem, { textContent: text, hidden: !text });

  async function openWebcam() {
    const stream = await navigator.mediaDevices?.getUserMedia({ video: true }).catch(() => null);
    if (stream) await showWebcam(stream, root);
    else complain(NO_WEBCAM);
  }

  /** @param {Strip | null} strip */
  function draw(strip) {
    if (!strip) return;
    const buttons = strip.thumbnails.map(({ name, image }, place) => {
      const onclick = () => choose(model, { place });
      return html("button", { onclick, title: name, "aria-label": name }, image.cloneNode());
    });
    put(list, buttons);
    pressOnly(buttons, strip.chosen);
    complain(strip.error);
  }

  const browse = button("Upload", () => fileInput().click(), { title: "Or paste or drop a photo" });
  const root = html(".vd", html(".tools", list, browse, button("Webcam", openWebcam)), problem);
  el.append(root);

  const leaving = new AbortController();
  const { signal } = leaving;
  document.addEventListener("paste", takeFile, { signal });
  document.addEventListener("drop", takeFile, { signal });
  document.addEventListener("dragover", (event) => event.preventDefault(), { signal });
  const unfollow = follow(model, draw);
  return () => {
    leaving.abort();
    unfollow();
    root.remove();
  };
}

export default { render };
