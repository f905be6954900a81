// The photo strip. Whatever the user brings goes through Gradio's own file input, unchanged.

const root = element.querySelector(".vd");
const [examples, problem] = [el(".thumbnails"), el("p.notice.error", { role: "alert", hidden: "" })];
const fileInput = () => document.querySelector("#masthead input[type=file]");

function complain(message) {
  Object.assign(problem, { textContent: message ?? "", hidden: !message });
}

function bring(file) {
  const transfer = new DataTransfer();
  transfer.items.add(file);
  fileInput().files = transfer.files;
  fileInput().dispatchEvent(new Event("change", { bubbles: true }));
}

function takeFile(event) {
  const [file] = (event.clipboardData ?? event.dataTransfer).files;
  // Cells copied from a spreadsheet come with a picture of themselves, and are meant as text.
  const typing = event.target.matches?.("input, textarea") && event.clipboardData?.getData("text");
  if (!file || typing) return;
  event.preventDefault();
  bring(file);
}
document.addEventListener("paste", takeFile);
document.addEventListener("drop", takeFile);
document.addEventListener("dragover", (event) => event.preventDefault());

async function webcam() {
  let stream;
  try {
    stream = await navigator.mediaDevices.getUserMedia({ video: true });
  } catch {
    return complain("The webcam cannot be opened. It needs your permission, and localhost or HTTPS.");
  }
  const video = Object.assign(el("video", { playsinline: "" }), { srcObject: stream, muted: true });
  function shoot() {
    const canvas = el("canvas", { width: video.videoWidth, height: video.videoHeight });
    canvas.getContext("2d").drawImage(video, 0, 0);
    canvas.toBlob((blob) => bring(new File([blob], "webcam.png")));
    dialog.close();
  }
  function onclose() {
    stream.getTracks().forEach((track) => track.stop());
    dialog.remove();
  }
  const buttons = el(".tools", button("Take photo", shoot), button("Cancel", () => dialog.close()));
  const dialog = el("dialog", { onclose }, video, buttons);
  await video.play();
  root.appendChild(dialog).showModal();
}

const browse = button("Upload", () => fileInput().click(), { title: "Or paste or drop a photo" });
put(root, el(".tools", examples, browse, button("Webcam", webcam)), problem);

follow(({ examples: photos, chosen, own, error }) => {
  const focused = [...examples.children].indexOf(document.activeElement);
  const thumbnail = ({ name, image }, example) => {
    const onclick = () => example !== own && trigger("picked", { example });
    const pressed = `${example === chosen}`;
    return el("button", { onclick, title: name, "aria-label": name, "aria-pressed": pressed }, image);
  };
  put(examples, photos.map(thumbnail));
  examples.children[focused]?.focus();
  complain(error);
});
