// The epsilon slider. Every copy of it on the page moves together, and none of them calls Python.

const epsilonText = (epsilon) => (epsilon > 0 && epsilon < 1 ? `1/${1 / epsilon}` : `${epsilon}`);
const inLevels = (epsilon) => `${Number(epsilon.toPrecision(3))}/255`;
const currentRung = () => Number(document.body.dataset.rung ?? 0);

function epsilonSlider(repaint) {
  let epsilons = [0];
  function move(rung) {
    document.body.dataset.rung = rung;
    document.dispatchEvent(new Event("vitdemo-rung"));
  }
  function typed() {
    const [top, bottom = 1] = box.value.replace(",", ".").replace(/\/\s*255$/, "").split("/");
    const wanted = top / bottom;
    // The rungs double, so the nearest is nearest in ratio.
    const gaps = epsilons.map((at) => Math.abs(Math.log((at + 0.005) / (wanted + 0.005))));
    move(wanted >= 0 ? gaps.indexOf(Math.min(...gaps)) : currentRung());
  }
  const track = slider("Epsilon", move);
  const box = el("input", { type: "text", "aria-label": "Epsilon in 255ths", onchange: typed });
  const node = el(".epsilon", track, el("label", box, "/255"));

  let shown;
  node.show = (ladder) => {
    epsilons = ladder;
    const epsilon = ladder[currentRung()];
    track.show(currentRung(), ladder.length - 1, inLevels(epsilon));
    // A result that streams in must not overwrite what is being typed.
    if (shown !== epsilon) box.value = Number(epsilon.toPrecision(3));
    shown = epsilon;
  };
  document.addEventListener("vitdemo-rung", () => {
    shown = null;
    repaint();
  });
  return node;
}
