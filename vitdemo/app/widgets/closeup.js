// One image under a real PGD run at each rung.

let data;

const epsilon = epsilonSlider(() => data && paint());
const [panels, sentence, file] = [el(".panels"), el("p.sentence"), el(".tools")];
const sharedPhoto = () =>
  button("Attack the shared photo", () => document.dispatchEvent(new Event("vitdemo-closeup-photo")));

document.addEventListener("vitdemo-closeup", ({ detail }) => {
  choose({ ...detail, rung: currentRung() });
  element.scrollIntoView({ behavior: "smooth", block: "center" });
});

function panel(title, image, map) {
  const drawn = picture(title, 448).show(wholeOf(image), { map });
  return el("figure", el("h3", title), drawn, map && legend(scaleOf(map), percent));
}

function paint() {
  const { frames, epsilons, labels, goal, targeted } = data;
  const [clean, frame] = [frames[0], frames[currentRung()]];
  const at = epsilons[currentRung()];
  epsilon.show(epsilons);
  panels.classList.toggle("stale", !frame);
  const { attacked, perturbation, view, attention, top, distance } = frame ?? clean;
  put(
    panels,
    panel("Attacked", attacked),
    panel(at && frame ? `The change, × ${Math.round(127.5 / at)}` : "The change", perturbation),
    attention && [panel("Attention before", clean.view, clean.attention), panel("Attention after", view, attention)],
    el("", el("h3", "Scores"), bars(top)),
  );
  if (!frame) return put(sentence, `The run at ${inLevels(at)} has not finished.`);
  const success = (top[0].index === goal) === targeted;
  const aim = targeted ? `becoming “${worded(labels[goal])}”` : `leaving “${worded(labels[goal])}”`;
  put(
    sentence,
    `${at ? `At ${inLevels(at)}` : "With no attack"}, ${data.model} says `,
    el(success ? "b.bad" : "b", `“${worded(top[0].label)}”`),
    at > 0 && `, so the attack ${success ? "succeeds" : "fails"} at ${aim}. No pixel moved more than ${inLevels(distance)}`,
    `, at ${attacked.naturalWidth} × ${attacked.naturalHeight} px.`,
    at > 0 && at < 1 && " A file cannot hold a change of under 1/255: saving would round it away.",
  );
}

function describeFile() {
  if (!data.file) return data.file_sought && el("span.note", "No 8-bit image within 16/255 fooled the model.");
  const { png, epsilon: whole, predicted, survives_jpeg } = data.file;
  return [
    button("Download the attacked PNG", () => download("attacked.png", `data:image/png;base64,${png}`)),
    el(
      "span.note",
      `Attacked at ${whole}/255 on the 8-bit grid. Read back from the file, it is “${worded(data.labels[predicted])}”. `,
      `The attack ${survives_jpeg ? "survives" : "does not survive"} JPEG at quality 90.`,
    ),
  ];
}

mount({
  title: "One image, up close",
  strict: true,
  empty: el(".tools", sharedPhoto(), el("span.note", "Or click an image in the gallery.")),
  body: [epsilon, panels, sentence, file],
  draw(next) {
    data = next;
    put(file, sharedPhoto(), describeFile());
    paint();
  },
});
