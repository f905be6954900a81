// The Attack card. One slider moves the image, the readout, the curve and the gallery of one model.

import { button } from "./kit/controls.js";
import { html, put, rewrite } from "./kit/dom.js";
import { epsilonIndex, epsilonSlider } from "./kit/epsilon.js";
import { hasCloseups, mount } from "./kit/frame.js";
import { onChange } from "./kit/model.js";
import { wholePercent } from "./kit/text.js";
import { curves, idOf } from "./robustness.curves.js";
import { gallery } from "./robustness.gallery.js";
import { imagePane } from "./robustness.image.js";
import { exampleAt, openingIndex, openingModel, stopFrom } from "./robustness.opening.js";
import { describe, describeCost, describeTiles, describeWait } from "./robustness.words.js";

/** @import { Host } from "./kit/types.js" */
/** @import { AttackedModel, Closeup, Robustness, Series, Update } from "./messages.js" */

/** Stands for the page's shared photo, among the names of the tiles. */
const PHOTO = "the photo";

/**
 * The chosen curve of this model, or else its first. Undefined until the model has one.
 * @type {(all: Series[], model: string, chosen: string | null) => Series | undefined}
 */
export function followed(all, model, chosen) {
  const own = all.filter((each) => each.model === model);
  return own.find((each) => idOf(each) === chosen) ?? own[0];
}

/** @param {Host} host */
function render(host) {
  const { model: state } = host;
  /** @type {Robustness} */
  let robustness;
  /** @type {Update} */
  let update;
  /** @type {AttackedModel} */
  let model;
  /** @type {Series | undefined} */
  let series;
  /** What the visitor has picked. Null leaves it to the card. */
  const chosen = /** @type {Record<"model" | "curve" | "image", string | null>} */ ({
    model: null,
    curve: null,
    image: null,
  });
  /** The tile that the card picked. It stays while the visitor compares models on it. */
  let example = /** @type {string | null} */ (null);
  /** Until its first image is drawn, the card may move the slider to where the label flips. */
  let isOpening = state.get("epsilon") === undefined;

  const epsilon = epsilonSlider(state);
  const photoButton = button("Attack the photo", () => pick("image", PHOTO), {
    "data-choice": "tile",
    "data-name": PHOTO,
  });
  const image = imagePane(state, { tools: photoButton, onDrawn: revealFlip, onNewPhoto });
  const plot = curves((id) => pick("curve", id));
  const tiles = gallery(hasCloseups(state) ? (name) => pick("image", name) : null);
  const models = html(".tools.models", { role: "group", "aria-label": "Model" });
  const [accuracy, name, sentence] = [html("strong"), html("span"), html("p.sentence")];
  const [warnings, tilesNote] = [html(".warnings"), html("p.note")];
  const [checks, cost] = [html("ul.checks"), html("p.note")];
  const lead = html(".lead", html(".readout", accuracy, name), sentence);
  const method = html("details", html("summary.note", "How this curve was checked"), checks, cost);
  const galleryPane = html("div", tiles.node, html(".footer", tilesNote, method));

  const stopsNow = () => (series ?? robustness.series[0] ?? robustness).stops;

  /** @type {(what: keyof typeof chosen, name: string) => void} */
  function pick(what, name) {
    chosen[what] = name;
    isOpening = false;
    show();
  }

  /** A model that takes any labels can say what a new photo shows. One with ten classes cannot. */
  function onNewPhoto() {
    const zeroShot = robustness.models.find((each) => each.zero_shot);
    if (zeroShot && !chosen.model) model = zeroShot;
    pick("image", PHOTO);
  }

  /** @param {Closeup} closeup */
  function revealFlip({ breaks_at, stops }) {
    if (isOpening && breaks_at !== null && breaks_at > epsilonIndex(state, stops)) {
      state.set("epsilon", stops.epsilons[stopFrom(breaks_at, stops)]);
    }
    isOpening = false;
  }

  /** The name of the image to show: a tile's, or PHOTO. */
  function imageNow() {
    const has = (/** @type {string | null} */ name) =>
      series?.tiles.some((tile) => tile.name === name);
    if (chosen.image === PHOTO || has(chosen.image)) return chosen.image;
    if (model.zero_shot || model.problem) return PHOTO;
    if (!series) return null;
    if (!has(example)) example = exampleAt(series.tiles, epsilonIndex(state, series.stops));
    return example;
  }

  function showImage() {
    const shown = imageNow();
    photoButton.ariaPressed = String(shown === PHOTO);
    tiles.point(shown);
    const { attack, defended } = series ?? robustness.first_curve;
    const subject = { model: model.name, attack, defended };
    const isAttacked = series?.tiles.some((tile) => tile.name === shown && tile.answers.length);
    if (shown === PHOTO) image.ask({ ...subject, tile: null, key: null });
    else if (series && isAttacked) image.ask({ ...subject, tile: shown, key: series.key });
    else image.ask(null);
  }

  function showModels() {
    const chipOf = (/** @type {string} */ name) =>
      button("", () => pick("model", name), { "data-choice": "model", "data-name": name });
    const names = robustness.models.map(({ name }) => name);
    const listed = [...models.children].map((chip) => chip.getAttribute("data-name"));
    // The buttons are kept while results stream in, as a new one would lose a click.
    if (String(listed) !== String(names)) put(models, names.map(chipOf));
    for (const [place, each] of robustness.models.entries()) {
      rewrite(models.children[place], each.title);
      models.children[place].ariaPressed = String(each === model);
    }
  }

  function showNotes() {
    const said = series?.notices ?? [];
    put(
      warnings,
      said.map((text) => html("p.notice", text)),
    ).hidden = !said.length;
    galleryPane.hidden = Boolean(model.problem);
    method.hidden = !series;
    rewrite(tilesNote, series && describeTiles(series, hasCloseups(state)));
    if (!series) return;
    put(
      checks,
      series.checks.map((text) => html("li", html("b.good", "✓"), text)),
    );
    put(cost, `${describeCost(series, update.cached)} ${robustness.caveat}`);
  }

  /** All that a move of the slider changes. */
  function paint() {
    if (!robustness) return;
    const index = epsilonIndex(state, stopsNow());
    epsilon.show(stopsNow());
    rewrite(accuracy, series ? wholePercent(series.curve[index].accuracy) : "–");
    rewrite(sentence, series ? describe(robustness, series, index) : describeWait(model, update));
    plot.mark(stopsNow().epsilons[index]);
    tiles.paint(series?.tiles ?? [], index);
    image.paint();
  }

  /** All that a new message, or a click, changes. */
  function show() {
    const named = (/** @type {string | null | undefined} */ name) =>
      robustness.models.find((each) => each.name === name);
    model = named(chosen.model) ?? named(model?.name) ?? openingModel(robustness);
    series = followed(robustness.series, model.name, chosen.curve);
    const { attack, defended } = series ?? robustness.first_curve;
    state.set("followed", { attack, defended });
    put(name, model.title);
    showModels();
    showNotes();
    tiles.fill(series?.tiles ?? [], robustness.thumbnails);
    accuracy.style.color = plot.show(robustness, model, series);
    if (series && state.get("epsilon") === undefined) {
      state.set("epsilon", series.stops.epsilons[openingIndex(series)]);
    }
    showImage();
    paint();
  }

  /** @type {(message: Robustness, latest: Update) => void} */
  function draw(message, latest) {
    const isNew = (/** @type {AttackedModel} */ { name }) =>
      robustness && !robustness.models.some((each) => each.name === name);
    chosen.model = message.models.find(isNew)?.name ?? chosen.model;
    [robustness, update] = [message, latest];
    image.leaveOut([...latest.notices, ...message.models.flatMap(({ problem }) => problem ?? [])]);
    show();
  }

  for (const type of ["input", "change", "click"]) {
    epsilon.node.addEventListener(type, () => (isOpening = false), { capture: true });
  }
  const results = html(".results", lead, plot.node);
  const panes = hasCloseups(state)
    ? [html(".split.even", image.node, results), warnings, galleryPane]
    : [html(".split.even", results, galleryPane), warnings];
  return mount(host, {
    name: "robustness",
    title: "Accuracy under attack",
    body: [html(".bar", models, epsilon.node), panes],
    draw,
    cleanups: [onChange(state, "epsilon", paint), image.cleanup, plot.cleanup],
  });
}

export default { render };
